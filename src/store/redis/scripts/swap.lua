#!lua
-- KEYS: a collection's values and its order. ARGV: a key, the expected value and the wanted one.
-- An empty value is no record.
local key, expected, wanted = ARGV[1], ARGV[2], ARGV[3]
local current = redis.call('HGET', KEYS[1], key) or ''
if current ~= expected then
  return current == wanted
end
if wanted == '' then
  redis.call('HDEL', KEYS[1], key)
  redis.call('ZREM', KEYS[2], key)
else
  redis.call('HSET', KEYS[1], key, wanted)
  redis.call('ZADD', KEYS[2], 0, key)
end
return true
