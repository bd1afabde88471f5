// node bottleneck.js JOBS [PORT]: Bottleneck, as bench/jobs.cpp times dripgate.
const Bottleneck = require("bottleneck");

const [jobs, port] = process.argv.slice(2).map(Number);
const clientOptions = { host: "127.0.0.1", port };
const shared = port ? { id: "bench", datastore: "ioredis", clientOptions } : {};
const limiter = new Bottleneck({
  maxConcurrent: 8, reservoir: 1e9, reservoirRefreshAmount: 1e9, reservoirRefreshInterval: 3600e3,
  ...shared,
});

limiter.ready().then(async () => {
  const start = performance.now();
  const schedule = (_, job) => limiter.schedule({ priority: job % 10 }, async () => {});
  await Promise.all(Array.from({ length: jobs }, schedule));
  console.log(`jobs\t${jobs * 1000 / (performance.now() - start)}`);
  process.exit(0);
});
