#!lua
-- KEYS: the links.
-- ARGV, for each: the revision to replace (empty for none), the new revision, the id, how many arguments
-- are about clicks, those fields and values, the others, and an empty field.
local call = redis.call

local function put(link, expected, wanted, id, first_of_clicks, first, last)
  local revision, stored_id = '', nil
  if call('EXISTS', link) == 1 then
    local stored = call('HMGET', link, 'id', 'revision')
    stored_id = stored[1] or '0' -- ufus wrote no id
    revision = stored[2] or stored_id
  end
  if revision ~= expected then
    -- A resent write meets itself.
    return revision == wanted
  end

  if stored_id == id then
    call('HDEL', link, 'workspace', 'expires_at', 'details')
  else
    if stored_id then
      call('DEL', link)
    end
    first = first_of_clicks
  end
  call('HSET', link, 'id', id, unpack(ARGV, first, last))
  return true
end

local outcomes, ending = {}, 0
for index, link in ipairs(KEYS) do
  local expected, wanted, id, of_clicks = unpack(ARGV, ending + 1, ending + 4)
  local first_of_clicks = ending + 5
  local first = first_of_clicks + of_clicks
  ending = first
  while ARGV[ending] and ARGV[ending] ~= '' do
    ending = ending + 2
  end
  outcomes[index] = put(link, expected, wanted, id, first_of_clicks, first, ending - 1) and 1 or 0
end
return outcomes
