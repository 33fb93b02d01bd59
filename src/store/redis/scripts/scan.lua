#!lua flags=no-writes
-- KEYS: a collection's values and its order. ARGV: the bounds, both exclusive, and a limit.
local keys = redis.call('ZRANGE', KEYS[2], '(' .. ARGV[1], '(' .. ARGV[2], 'BYLEX', 'LIMIT', 0, ARGV[3])
if #keys == 0 then
  return { {}, {} }
end
return { keys, redis.call('HMGET', KEYS[1], unpack(keys)) }
