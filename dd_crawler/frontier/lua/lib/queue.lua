-- The sites' queues. An entry is {site, priority, record, evidence}; codec.py lays out a record.
--
-- A queue is a sorted set. Its member 'L' .. priority stands for a FIFO list of all the records of
-- that priority, which costs a few bytes each. Its other members lead to entries with evidence.
--include ranked

local function is_trap(name, record)
  local family = rules.trap_pages > 0 and family_of(record)
  return family and (tonumber(call('HGET', prefix .. 'barren', name .. family)) or 0) >= rules.trap_pages
end

local fifo_members = memo(function(priority) return 'L' .. priority end)

-- A page's links mostly go to one list, so records are gathered for as long as their list is the same.
local gathered, gathered_site, gathered_priority = {}, nil, nil

local function push_gathered()
  if not gathered_site then return end
  local member, length = fifo_members[gathered_priority], nil
  in_parts('RPUSH', prefix .. member .. ':' .. gathered_site, gathered, function(_, now_in) length = now_in end)
  if length == #gathered then call('ZADD', prefix .. 'queue:' .. gathered_site, gathered_priority, member) end
  gathered, gathered_site = {}, nil
end

local save_sites_alone = save_sites
function save_sites()
  push_gathered()
  save_sites_alone()
end

-- By site, the FIFO list that this call has taken from, while it is still the best of the queue.
local fronts = {}

local function push(entry)
  local name, priority = entry[1], entry[2]
  local site = site_named(name)
  fronts[name] = nil
  if entry[4] ~= '' then
    put_ranked(entry, site.queued)
  else
    if name ~= gathered_site or priority ~= gathered_priority then push_gathered() end
    gathered[#gathered + 1], gathered_site, gathered_priority = entry[3], name, priority
  end
  site.queued = site.queued + 1
  state.queued = state.queued + 1
end

local function push_later(entry, wait)
  state.queued = state.queued + call('ZADD', prefix .. 'delayed', now + wait, cmsgpack.pack(entry))
end

local function take_from_fifo(name, fifo, which)
  fifo.length = fifo.length - 1
  fronts[name] = which == BEST and fifo.length > 0 and fifo or nil
  if fifo.length == 0 then call('ZREM', prefix .. 'queue:' .. name, fifo.member) end
  return {name, fifo.priority, call(which == BEST and 'LPOP' or 'RPOP', fifo.key), ''}
end

local function take_from_queue(name, which)
  if which == BEST and fronts[name] then return take_from_fifo(name, fronts[name], which) end
  push_gathered()
  local member = call('ZRANGE', prefix .. 'queue:' .. name, which, which)[1]
  local kind, rest = sub(member, 1, 1), sub(member, 2)
  if kind == 'R' then return take_ranked(rest) end
  if kind == 'L' then
    local key = prefix .. member .. ':' .. name
    return take_from_fifo(name, {key = key, member = member, priority = tonumber(rest), length = call('LLEN', key)}, which)
  end
  local chunk = rest .. ':' .. name
  return take_from_chunk(chunk, call('ZRANGE', prefix .. 'P' .. chunk, which, which)[1])
end

-- `which` is BEST or WORST.
local function pop(name, which)
  local site = site_named(name)
  site.queued = site.queued - 1
  state.queued = state.queued - 1
  return take_from_queue(name, which)
end

-- Keeps an entry on a held list, which frontier/held.py describes.
local function list_as_held(list, entry)
  local packed = cmsgpack.pack({entry[1], entry[2], entry[3], ''})
  if call('RPUSH', prefix .. 'held:' .. list, packed) == 1 then call('SADD', prefix .. 'held', list) end
end

-- Keeps a URL that is not to be fetched for now, and counts it as missing.
local function hold(entry, reason, depth, has_item)
  local fingerprint = fingerprint_of(entry[3])
  if select(4, look_up(fingerprint)) ~= reason then list_as_held('urls ' .. reason, entry) end
  mark(fingerprint, depth, has_item and SUCCESS or SKIPPED, has_item, reason)
end

-- Holds a popped entry.
local function discard(entry, reason)
  local depth, _, has_item = look_up(fingerprint_of(entry[3]))
  hold(entry, reason, depth, has_item)
  count('dropped/' .. reason)
end

-- Discards up to `most` of a site's queued URLs, and says how many.
local function purge(name, reason, most)
  local purged = math.min(most, site_named(name).queued)
  for _ = 1, purged do discard(pop(name, BEST), reason) end
  return purged
end

local function beyond_limit(depth)
  return rules.depth_limit > 0 and depth > rules.depth_limit
end

-- Queues an entry, or parks it for a run with a higher depth limit.
local function enqueue(entry, depth, has_item)
  local too_deep = beyond_limit(depth)
  mark(fingerprint_of(entry[3]), depth, too_deep and TOO_DEEP or WAITING, has_item, too_deep and 'too_deep' or nil)
  if not too_deep then
    push(entry)
  elseif call('RPUSH', prefix .. 'parked:' .. depth, cmsgpack.pack(entry)) == 1 then
    call('ZADD', prefix .. 'parked', depth, depth)
  end
  return too_deep and 'too_deep' or 'queued'
end

-- Queues an entry whose lease ended earlier, with a clean history, unless it is on its way already.
local function queue_again(entry, keep_item)
  local depth, status, has_item = look_up(fingerprint_of(entry[3]))
  if not depth or status <= TOO_DEEP then return 0 end
  local record = with_byte(with_byte(entry[3], LAPSES, 0), ATTEMPTS, 0)
  enqueue({entry[1], entry[2], record, entry[4]}, depth, keep_item and has_item)
  return 1
end

local function parked_depth_within_limit()
  local depth = tonumber(call('ZRANGE', prefix .. 'parked', '0', '0')[1])
  if depth and not beyond_limit(depth) then return depth end
end

-- Pages fetched up to this time are due again.
local function recrawl_cutoff()
  if rules.recrawl_after == 0 then return 0 end
  return math.min(now - rules.recrawl_after, rules.recrawl_until or now)
end

-- How the partition stands. It has no work left when queued, leased and awaited are all 0.
local function progress()
  local due = rules.recrawl_after > 0 and call('ZCOUNT', prefix .. 'fetched', 0, recrawl_cutoff()) or 0
  return {
    queued = state.queued, leased = state.leased, items = state.items, ended = state.ended,
    awaited = call('SCARD', prefix .. 'seeders') + due + (parked_depth_within_limit() and 1 or 0),
    refreshing = state.refreshing == 0 and 0 or state.leased + call('ZCARD', prefix .. 'delayed')
      + call('ZCOUNT', prefix .. 'active', REFRESH_BOOST / 2, '+inf'),
    seen = state.seen, epoch = state.epoch, paused = state.paused,
    adds = args.worker and tonumber(call('HGET', prefix .. 'adds', args.worker)) or 0,
  }
end
