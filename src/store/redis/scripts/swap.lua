#!lua
-- KEYS: a collection's values and its order. ARGV: each swap's key, then each one's expected value,
-- then each one's wanted value. An empty value is no record.
local count = #ARGV / 3
local stored = redis.call('HMGET', KEYS[1], unpack(ARGV, 1, count))
local outcomes, changed = {}, {}
for index = 1, count do
  local key, expected, wanted = ARGV[index], ARGV[count + index], ARGV[2 * count + index]
  local current = changed[key] or stored[index] or ''
  if current == expected then
    changed[key] = wanted
  end
  outcomes[index] = (current == expected or current == wanted) and 1 or 0
end

-- One call of each kind, since a call costs more than its arguments.
local removed, values, added = {}, {}, {}
for index = 1, count do
  local key = ARGV[index]
  local value = changed[key]
  changed[key] = nil
  if value == '' then
    removed[#removed + 1] = key
  elseif value then
    local last = #values
    values[last + 1], values[last + 2] = key, value
    if not stored[index] then
      last = #added
      added[last + 1], added[last + 2] = '0', key
    end
  end
end
if #removed > 0 then
  redis.call('HDEL', KEYS[1], unpack(removed))
  redis.call('ZREM', KEYS[2], unpack(removed))
end
if #values > 0 then
  redis.call('HSET', KEYS[1], unpack(values))
end
if #added > 0 then
  redis.call('ZADD', KEYS[2], unpack(added))
end
return outcomes
