#!lua flags=no-writes
-- Returns a range of a collection's keys, and their values.
-- KEYS: the collection's hash of values and its sorted set of keys.
-- ARGV: the lower and the upper bound, both exclusive, and the most records to return.
local keys = redis.call('ZRANGE', KEYS[2], '(' .. ARGV[1], '(' .. ARGV[2], 'BYLEX', 'LIMIT', 0, ARGV[3])
if #keys == 0 then
  return { {}, {} }
end
return { keys, redis.call('HMGET', KEYS[1], unpack(keys)) }
