-- Enters process ARGV[1] in the set KEYS[1] for five seconds, and counts those that are in it. The
-- count is negative if the server is too full for a limit to be charged.
local now = redis.call('TIME')[1]
local first_try = redis.pcall('ZADD', KEYS[1], now, ARGV[1])
local is_full = type(first_try) == 'table'
if is_full and not string.find(first_try.err, 'OOM', 1, true) then return first_try end
-- Once a script has written, even a full server lets it go on.
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - 5)
if is_full then redis.call('ZADD', KEYS[1], now, ARGV[1]) end
redis.call('EXPIRE', KEYS[1], 6)
return (is_full and -1 or 1) * redis.call('ZCARD', KEYS[1])
