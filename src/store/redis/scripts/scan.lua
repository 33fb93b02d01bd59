#!lua flags=no-writes
-- Returns a range of a collection's keys, and their values.
-- KEYS: the collection's hash of values and its sorted set of keys.
-- ARGV: the lower and the upper bound, both exclusive, and the most records to return.
local after, limit = ARGV[1], tonumber(ARGV[3])
local keys, values, count = {}, {}, 0
-- A second round is needed only if a key has lost its value, which a repair corrects.
while count < limit do
  local wanted = limit - count
  local page = redis.call('ZRANGE', KEYS[2], '(' .. after, '(' .. ARGV[2], 'BYLEX', 'LIMIT', 0, wanted)
  if #page == 0 then
    break
  end
  for index, value in ipairs(redis.call('HMGET', KEYS[1], unpack(page))) do
    if value then
      count = count + 1
      keys[count], values[count] = page[index], value
    end
  end
  if #page < wanted then
    break
  end
  after = page[#page]
end
return { keys, values }
