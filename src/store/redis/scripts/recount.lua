#!lua flags=allow-oom
-- One step of checking that a collection's sorted set has exactly the keys of its hash, all with score 0.
-- Returns the next cursor and the number of wrong keys that the step found.
-- KEYS: the collection's hash of values and its sorted set of keys.
-- ARGV: the command that lists the keys to check (HSCAN or ZSCAN), its cursor, about how many keys to
-- check, and 1 for a dry run.
local call = redis.call
local scan_command = ARGV[1]
local is_dry_run = ARGV[4] == '1'

local scanned_key = scan_command == 'HSCAN' and KEYS[1] or KEYS[2]
local next_cursor, items = unpack(call(scan_command, scanned_key, ARGV[2], 'COUNT', ARGV[3]))
local wrong_keys = 0
-- In the list, each key is followed by its value or its score.
for index = 1, #items, 2 do
  local key = items[index]
  local has_value = call('HEXISTS', KEYS[1], key) == 1
  local score = call('ZSCORE', KEYS[2], key)
  if has_value and score ~= '0' then
    wrong_keys = wrong_keys + 1
    if not is_dry_run then
      call('ZADD', KEYS[2], 0, key)
    end
  elseif score and not has_value then
    wrong_keys = wrong_keys + 1
    if not is_dry_run then
      call('ZREM', KEYS[2], key)
    end
  end
end
return { next_cursor, wrong_keys }
