#!lua
-- KEYS: the link.
-- ARGV: the revision to replace (empty for none), the new revision, the id, how many of the
-- remaining arguments are about clicks, those fields and values, and then the others.
local expected, wanted, id = ARGV[1], ARGV[2], ARGV[3]
local first_field = 5 + tonumber(ARGV[4])

local revision, stored_id = '', nil
if redis.call('EXISTS', KEYS[1]) == 1 then
  local stored = redis.call('HMGET', KEYS[1], 'id', 'revision')
  stored_id = stored[1] or '0' -- ufus wrote no id
  revision = stored[2] or stored_id
end
if revision ~= expected then
  -- A resent write meets itself.
  return revision == wanted
end

if stored_id == id then
  redis.call('HDEL', KEYS[1], 'workspace', 'expires_at', 'details')
else
  if stored_id then
    redis.call('DEL', KEYS[1])
  end
  first_field = 5
end
redis.call('HSET', KEYS[1], 'id', id, unpack(ARGV, first_field))
return true
