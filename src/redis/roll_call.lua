-- Enters process ARGV[1] in the set KEYS[1] for five seconds, and counts those that are in it.
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - 5)
redis.call('EXPIRE', KEYS[1], 6)
return redis.call('ZCARD', KEYS[1])
