-- A chunk has up to 128 of one site's entries with evidence, in two keys that Redis packs. It is
-- named `id:site`, and its entries never move.
--
--   E<chunk>     a list of the entries' bodies, with '' where one has left
--   P<chunk>     a sorted set of their priorities. A member is a fingerprint and a `place`: a byte with
--                the index in the list, plus CHUNK_SIZE if the URL may be a trap
--   queue:<site> has the chunk twice: 'T' .. id at its top priority, and 'B' .. id at its bottom one
--   room:<site>  the ids of the site's chunks that are not full
--   chunks       all chunks, for scans
--
-- The seen set's buckets lead from a fingerprint to its chunk and place.
local CHUNK_SIZE = 128 -- Redis packs no larger sorted set
local CHUNKS = prefix .. 'chunks'
local BEST, WORST = '-1', '0' -- ranks in a sorted set
local NO_HISTORY = '\0\0\0\0\0\0' -- no lapses, attempts or family
local STARTS = {'https://', 'https://www.', 'http://', 'http://www.'}
local START_CODES = {[STARTS[1]] = 1, [STARTS[2]] = 2, [STARTS[3]] = 3, [STARTS[4]] = 4}

local function split_chunk(chunk) return string.match(chunk, '(%d+):(.*)') end

-- `chunks` is sorted by reversed ids, so that a scan mixes old and new, and ends while chunks are added.
local function with_id_reversed(chunk) return (string.gsub(chunk, '^%d+', string.reverse)) end

local function index_of(member) return string.byte(member, 9) % CHUNK_SIZE end

-- A body has the evidence, then what the fingerprint and the site's name do not tell of the record.
local function body_of(name, record, evidence)
  local history = string.sub(record, 9, 14)
  local first, last = string.find(record, name, 31, true)
  local start = first and string.sub(record, 31, first - 1) or false
  return cmsgpack.pack(
    evidence, history ~= NO_HISTORY and history, string.sub(record, 15, 30),
    START_CODES[start] or start, string.sub(record, (last or 30) + 1)
  )
end

local function record_in(body, name, member)
  local evidence, history, parent, start, rest = cmsgpack.unpack(body)
  local origin = start and (STARTS[start] or start) .. name or ''
  return fingerprint_of(member) .. (history or NO_HISTORY) .. parent .. origin .. rest, evidence
end

local function body_at(chunk, member) return call('LINDEX', prefix .. 'E' .. chunk, digits[index_of(member)]) end

-- Gives the chunk and the member of a site's URL, if it is in a chunk.
local function find_in_chunks(name, fingerprint)
  local pointer = tonumber(call('HGET', bucket_of(fingerprint), fingerprint .. '>'))
  if pointer then return math.floor(pointer / 256) .. ':' .. name, fingerprint .. string.char(pointer % 256) end
end

-- One step of a scan, which starts at the cursor '-' and misses no entry that stays queued.
-- Gives the next cursor, a chunk and its bodies; or false at the end.
local function next_chunk(cursor)
  local listed = call('ZRANGE', CHUNKS, cursor, '+', 'BYLEX', 'LIMIT', '0', '1')[1]
  if not listed then return false end
  local chunk = with_id_reversed(listed)
  return '(' .. listed, chunk, call('LRANGE', prefix .. 'E' .. chunk, '0', '-1')
end

local filling = {} -- by site, the chunk that this call adds to

local function chunk_with_room(name)
  local id = call('SRANDMEMBER', prefix .. 'room:' .. name)
  if not id then
    id = tostring(call('HINCRBY', KEYS[1], 'last_chunk', '1'))
    call('SADD', prefix .. 'room:' .. name, id)
    call('ZADD', CHUNKS, '0', with_id_reversed(id .. ':' .. name))
  end
  local chunk = id .. ':' .. name
  local bodies, priorities = prefix .. 'E' .. chunk, prefix .. 'P' .. chunk
  local length, size = call('LLEN', bodies), call('ZCARD', priorities)
  return {
    id = id, bodies = bodies, priorities = priorities, size = size, top = -math.huge, bottom = math.huge,
    gaps = size < length and call('LPOS', bodies, '', 'COUNT', '0') or {},
  }
end

local function add_to_chunk(entry)
  local name, priority, record = entry[1], entry[2], entry[3]
  local chunk, body = filling[name] or chunk_with_room(name), body_of(name, record, entry[4])
  local index = table.remove(chunk.gaps)
  if index then call('LSET', chunk.bodies, index, body) else index = call('RPUSH', chunk.bodies, body) - 1 end
  local fingerprint, place = fingerprint_of(record), index + (family_of(record) and CHUNK_SIZE or 0)
  call('ZADD', chunk.priorities, priority, fingerprint .. string.char(place))
  store(fingerprint .. '>', chunk.id * 256 + place, 'hashes')
  if priority > chunk.top then call('ZADD', prefix .. 'queue:' .. name, 'GT', priority, 'T' .. chunk.id) end
  if priority < chunk.bottom then call('ZADD', prefix .. 'queue:' .. name, 'LT', priority, 'B' .. chunk.id) end
  chunk.top, chunk.bottom, chunk.size = math.max(chunk.top, priority), math.min(chunk.bottom, priority), chunk.size + 1
  filling[name] = chunk.size < CHUNK_SIZE and chunk or nil
  if not filling[name] then call('SREM', prefix .. 'room:' .. name, chunk.id) end
end

-- Brings the site's queue up to date with a chunk, and deletes the chunk if it is empty.
local function update_queue(chunk)
  local id, name = split_chunk(chunk)
  local queue, priorities = prefix .. 'queue:' .. name, prefix .. 'P' .. chunk
  local top = call('ZRANGE', priorities, BEST, BEST, 'WITHSCORES')[2]
  filling[name] = nil
  if top then
    return call('ZADD', queue, top, 'T' .. id, call('ZRANGE', priorities, WORST, WORST, 'WITHSCORES')[2], 'B' .. id)
  end
  call('ZREM', queue, 'T' .. id, 'B' .. id)
  call('DEL', prefix .. 'E' .. chunk)
  call('SREM', prefix .. 'room:' .. name, id)
  call('ZREM', CHUNKS, with_id_reversed(chunk))
end

-- Gives the entry, or nothing if it has left.
local function take_from_chunk(chunk, member)
  local priority = tonumber(call('ZSCORE', prefix .. 'P' .. chunk, member))
  if not priority then return end
  local id, name = split_chunk(chunk)
  local entry = {name, priority, record_in(body_at(chunk, member), name, member)}
  call('LSET', prefix .. 'E' .. chunk, digits[index_of(member)], '')
  call('ZREM', prefix .. 'P' .. chunk, member)
  call('SADD', prefix .. 'room:' .. name, id)
  state.hashes = state.hashes - call('HDEL', bucket_of(member), fingerprint_of(member) .. '>')
  update_queue(chunk)
  return entry
end
