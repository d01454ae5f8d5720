-- Queued entries with evidence, whose priority can change. In a short queue each stands alone: in
-- the hash `ranked` by its fingerprint, and in its site's queue as 'R' .. fingerprint. That costs
-- Redis as much again as the entry, so the rest of a longer queue is in chunks.
--
-- A handle names an entry while it stays queued: its fingerprint, or its member and its chunk, joined.
--include record chunks
local RANKED = prefix .. 'ranked'
local SHORT_RANKED_QUEUE = 8 -- about what a chunk's own keys cost

-- Gives the chunk and the member, or nothing for an entry that stands alone.
local function split_handle(handle)
  if #handle > 8 then return string.sub(handle, 10), string.sub(handle, 1, 9) end
end

local function lone_entry(fingerprint)
  local packed = call('HGET', RANKED, fingerprint)
  return packed and cmsgpack.unpack(packed)
end

local function put_alone(entry)
  local fingerprint = fingerprint_of(entry[3])
  call('HSET', RANKED, fingerprint, cmsgpack.pack(entry))
  call('ZADD', prefix .. 'queue:' .. entry[1], entry[2], 'R' .. fingerprint)
end

local function put_ranked(entry, queue_length)
  if rules.has_chunks and queue_length >= SHORT_RANKED_QUEUE then add_to_chunk(entry) else put_alone(entry) end
end

-- Gives the entry, or nothing if it has left. The caller counts it out of its queue.
local function take_ranked(handle)
  local chunk, member = split_handle(handle)
  if chunk then return take_from_chunk(chunk, member) end
  local entry = lone_entry(handle)
  if not entry then return end
  call('HDEL', RANKED, handle)
  call('ZREM', prefix .. 'queue:' .. entry[1], 'R' .. handle)
  return entry
end
