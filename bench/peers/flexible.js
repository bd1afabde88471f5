// node flexible.js PORT KEYS CALLS: rate-limiter-flexible, as bench/redis.cpp times dripgate.
const Redis = require("ioredis");
const { RateLimiterRedis } = require("rate-limiter-flexible");

const [port, keys, calls] = process.argv.slice(2).map(Number);
const client = new Redis(port, "127.0.0.1");
const limiter = new RateLimiterRedis({ storeClient: client, points: 1e9, duration: 3600 });

let started = 0;
async function keepCalling() {
  while (started++ < calls) await limiter.consume(`customer-${Math.floor(Math.random() * keys)}`);
}

const start = performance.now();
Promise.all(Array.from({ length: 64 }, keepCalling)).then(() => {
  console.log(`ns\t${(performance.now() - start) * 1e6 / calls}`);
  client.disconnect();
});
