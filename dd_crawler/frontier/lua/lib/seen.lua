-- The seen set: for each fingerprint, its least depth, its status and whether it has an item.
-- It is spread over hashes small enough for Redis to pack, and grows by linear hashing: one
-- bucket splits at a time, so no call pays for the whole set.
local WAITING, TOO_DEEP, SUCCESS, SKIPPED = 0, 1, 2, 5
local STATUS = {success = 2, redirected = 3, not_modified = 4, skipped = 5, auth_wall = 6, failed = 7}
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

-- Gives depth, status and has_item; nothing for a new fingerprint.
local function look_up(fingerprint)
  local value = tonumber(call('HGET', bucket_of(fingerprint), fingerprint))
  if value then return math.floor(value / 16), value % 8, value % 16 >= 8 end
end

local function mark(fingerprint, depth, status, has_item)
  local value = depth * 16 + status + (has_item and 8 or 0)
  if call('HSET', bucket_of(fingerprint), fingerprint, value) == 1 then
    state.seen = state.seen + 1
    if state.seen > (state.splits + 1) * BUCKET_LOAD then split_bucket() end
  end
end

local function forget(fingerprint)
  state.seen = state.seen - call('HDEL', bucket_of(fingerprint), fingerprint)
end
