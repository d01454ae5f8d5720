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

local function bucket_of(fingerprint)
  local hash = struct.unpack('>I4', fingerprint, 5)
  local bucket = hash % (round * 2)
  if bucket > state.splits then bucket = hash % round end
  return prefix .. 's' .. bucket
end

local function split_bucket()
  local from = prefix .. 's' .. (state.splits + 1 - round)
  state.splits = state.splits + 1
  if round * 2 <= state.splits + 1 then round = round * 2 end
  local fields, moved, gone = call('HGETALL', from), {}, {}
  for i = 1, #fields, 2 do
    if bucket_of(fields[i]) ~= from then
      gone[#gone + 1] = fields[i]
      moved[#moved + 1] = fields[i]
      moved[#moved + 1] = fields[i + 1]
    end
  end
  if #gone > 0 then
    call('HSET', prefix .. 's' .. state.splits, unpack(moved))
    call('HDEL', from, unpack(gone))
  end
end

local reasons, values = {}, {} -- of the fingerprints that this call has met; false for none

-- Gives depth, status, has_item and any reason; nothing for a new fingerprint.
local function look_up(fingerprint)
  local value, reason = values[fingerprint], reasons[fingerprint]
  if reason == nil then
    local text = call('HGET', bucket_of(fingerprint), fingerprint)
    value = tonumber(text)
    if text and not value then
      value, reason = string.match(text, '^(%d+) (.*)')
      value = tonumber(value)
    end
    reasons[fingerprint], values[fingerprint] = reason or false, value
  end
  if value then return (value - value % 16) / 16, value % 8, value % 16 >= 8, reason or nil end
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
  if reasons[fingerprint] == nil then look_up(fingerprint) end
  count_url(values[fingerprint], reasons[fingerprint], -1)
  count_url(value, reason, 1)
  reasons[fingerprint], values[fingerprint] = reason or false, value
end

-- `total` counts the new entries. Besides URLs, the buckets hold dedup.lua's hashes and
-- chunks.lua's pointers, which both count as `hashes`.
local function store(key, value, total)
  if call('HSET', bucket_of(key), key, value) == 0 then return end
  state[total] = state[total] + 1
  if state.seen + state.hashes > (state.splits + 1) * BUCKET_LOAD then split_bucket() end
end

local function mark(fingerprint, depth, status, has_item, reason)
  local value = depth * 16 + status + (has_item and 8 or 0)
  reason = reason and string.sub(reason, 1, LONGEST_REASON)
  recount(fingerprint, value, reason)
  store(fingerprint, reason and value .. ' ' .. reason or value, 'seen')
end

local function forget(fingerprint)
  recount(fingerprint)
  state.seen = state.seen - call('HDEL', bucket_of(fingerprint), fingerprint)
end
