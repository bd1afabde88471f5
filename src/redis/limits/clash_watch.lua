-- ARGV holds names and policies in turn. Writes each into the hash KEYS[1], and gives, for each,
-- the other policies that it found there, or nothing.
local found = {}
for i = 1, #ARGV, 2 do
  local before = redis.call('HGET', KEYS[1], ARGV[i])
  if before ~= ARGV[i + 1] then redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
  found[#found + 1] = before ~= ARGV[i + 1] and before or ''
end
redis.call('EXPIRE', KEYS[1], 6)
return found
