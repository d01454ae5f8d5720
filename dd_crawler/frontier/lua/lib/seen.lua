-- The seen set: for each fingerprint, its least depth, its status and whether it has an item.
-- A URL that is missing from the output has the reason too, and is counted as missing/<reason>.
-- The set is spread over hashes small enough for Redis to pack, and grows by linear hashing: one
-- bucket splits at a time, so no call pays for the whole set.
-- `state.stored` counts the URLs that are stored by their latest outcome, and `state.revisits` those
-- of them that are queued again. reports/latest.py applies the same rule to response logs.
local WAITING, TOO_DEEP, SUCCESS, REDIRECTED, NOT_MODIFIED, SKIPPED = 0, 1, 2, 3, 4, 5
local STATUS = {success = 2, redirected = 3, not_modified = 4, skipped = 5, auth_wall = 6, failed = 7}
local LONGEST_REASON = 50 -- Redis packs only short values
local BUCKET_LOAD = 44 -- a bucket about to split holds twice this; Redis packs up to 128

local round = 1
while round * 2 <= state.splits + 1 do round = round * 2 end

local BUCKET_KEY = string.gsub(prefix, '%%', '%%%%') .. 's%d'
local format, read_struct = string.format, struct.unpack
local latest, latest_bucket -- a fingerprint is mostly written straight after it is read

local function hash_of(fingerprint) return (read_struct('>I4', fingerprint, 5)) end

local function bucket_of(fingerprint)
  if fingerprint ~= latest then
    local hash = hash_of(fingerprint)
    local bucket = hash % (round * 2)
    latest, latest_bucket = fingerprint, format(BUCKET_KEY, bucket > state.splits and hash % round or bucket)
  end
  return latest_bucket
end

local function split_bucket()
  local new = state.splits + 1
  local from = format(BUCKET_KEY, new - round)
  local fields, moved, gone, size = call('HGETALL', from), {}, {}, 0
  for i = 1, #fields, 2 do
    local field = fields[i]
    if hash_of(field) % (round * 2) == new then
      size = size + 1
      gone[size], moved[size * 2 - 1], moved[size * 2] = field, field, fields[i + 1]
    end
  end
  in_parts('HSET', format(BUCKET_KEY, new), moved)
  in_parts('HDEL', from, gone)
  state.splits, latest = new, nil
  if round * 2 <= new + 1 then round = round * 2 end
end

local numbers = memo(tonumber)
local values, reasons = {}, {} -- of the fingerprints that this call has met; a value is false for none

-- Gives depth, status, has_item and any reason; nothing for a new fingerprint.
local function look_up(fingerprint)
  local value = values[fingerprint]
  if value == nil then
    local text = call('HGET', bucket_of(fingerprint), fingerprint)
    value = text and numbers[text]
    if value == nil then
      value, reasons[fingerprint] = string.match(text, '^(%d+) (.*)')
      value = numbers[value]
    end
    values[fingerprint] = value
  end
  if value then return (value - value % 16) / 16, value % 8, value % 16 >= 8, reasons[fingerprint] end
end

local function count_url(value, reason, amount)
  if reason then return count('missing/' .. reason, amount) end
  local status = value and value % 8
  if status == NOT_MODIFIED or (status and status ~= REDIRECTED and value % 16 >= 8) then
    state.stored = state.stored + amount
    if status == WAITING then state.revisits = state.revisits + amount end
  end
end

local function recount(fingerprint, value, reason)
  if values[fingerprint] == nil then look_up(fingerprint) end
  local old_reason = reasons[fingerprint]
  count_url(values[fingerprint], old_reason, -1)
  count_url(value, reason, 1)
  values[fingerprint] = value
  if reason ~= old_reason then reasons[fingerprint] = reason end
end

-- `total` counts the new entries. Besides URLs, the buckets hold dedup.lua's hashes and
-- chunks.lua's pointers, which both count as `hashes`.
-- Gives whether the key is new. With `only_if_new`, an earlier value stays.
local function store(key, value, total, only_if_new)
  if call(only_if_new and 'HSETNX' or 'HSET', bucket_of(key), key, value) == 0 then return false end
  state[total] = state[total] + 1
  if state.seen + state.hashes > (state.splits + 1) * BUCKET_LOAD then split_bucket() end
  return true
end

local function mark(fingerprint, depth, status, has_item, reason)
  local value = depth * 16 + status + (has_item and 8 or 0)
  reason = reason and sub(reason, 1, LONGEST_REASON) or nil
  recount(fingerprint, value, reason)
  store(fingerprint, reason and digits[value] .. ' ' .. reason or digits[value], 'seen')
end

local function forget(fingerprint)
  recount(fingerprint, false)
  state.seen = state.seen - call('HDEL', bucket_of(fingerprint), fingerprint)
end
