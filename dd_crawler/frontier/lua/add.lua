-- Offers candidates to their sites' queues.
-- args: candidates, as columns of {site, priority, record, evidence, depth, role}; worker and serial, by
--   which a worker learns that Redis lost its writes; is_replay, for what it then sends again, and
--   caught_up with the last of that; is_audited; memory_used; full, when Redis has no memory for new URLs.
-- Result: verdicts, one a candidate: queued, waiting, done, too_deep, or why it was turned away;
--   unkept, the positions of those that were turned away and are not held either;
--   and adds, the worker's serial before this call.
--include state seen sites evidence queue memory
local CAPS = {trap = true, site_full = true, queue_full = true, redis_full = true, banned = true, irrelevant_site = true}
local hosts = prefix .. 'hosts'
local names, priorities, records, evidence, depths, roles = unpack(args.candidates)
local function entry_at(i) return {names[i], priorities[i], records[i], evidence[i]} end

local adds = 0
if args.worker then
  adds = tonumber(call('HGET', prefix .. 'adds', args.worker)) or 0
  call('HSET', prefix .. 'adds', args.worker, args.serial)
  -- Up to this serial nothing is lost. Unlike `adds`, it outlasts the worker: see frontier/audit.py.
  local whole = args.is_audited and (tonumber(call('HGET', prefix .. 'serials', args.worker)) or 0)
  if args.caught_up and whole or whole == args.serial - 1 then
    call('HSET', prefix .. 'serials', args.worker, args.serial)
  end
end

local function add_seed_host(site, host, role)
  if not site.in_scope then site.in_scope = true end
  if call(role == 'seed' and 'HSET' or 'HSETNX', hosts, host, role) == 1 then
    state.epoch = state.epoch + 1 -- links that workers remember as offsite may be wanted now
  end
end

local function is_offsite(site, record)
  if not rules.domain_limit then return false end
  if not site.in_scope then return true end
  if rules.subdomains then return false end
  local bare = string.gsub(host_of(record), '^www%.', '')
  local found = call('HMGET', hosts, bare, 'www.' .. bare)
  return not (found[1] or found[2])
end

local function add_evidence(entry)
  local handle = fingerprint_of(entry[3])
  local chunk, member = find_in_chunks(entry[1], handle)
  local body = chunk and body_at(chunk, member)
  if body then
    local parts = {cmsgpack.unpack(body)}
    parts[1] = merge_evidence(parts[1], entry[4])
    call('LSET', prefix .. 'E' .. chunk, index_of(member), cmsgpack.pack(unpack(parts)))
    handle = member .. chunk
  else
    local queued = lone_entry(handle)
    if not queued then return end
    queued[4] = merge_evidence(queued[4], entry[4])
    call('HSET', RANKED, handle, cmsgpack.pack(queued))
  end
  call('SADD', prefix .. 'changed', handle) -- review.lua has it scored again
end

local queued_before = state.queued
local verdicts, unkept, held_counts = {}, {}, {}
local admitted = {} -- by fingerprint, the position of each candidate that this call queued
local former = {} -- by position, the earlier state of a known candidate: {has_item, reason}

local function may_hold(reason)
  if args.full or pressure >= MEMORY_SHORT then return false end
  local held = held_counts[reason] or tonumber(call('HGET', prefix .. 'counts', 'missing/' .. reason)) or 0
  held_counts[reason] = held + 1
  return held < rules.most_held
end

-- Holds the URL. Once that would take too much memory, the page that links to it is kept instead.
local function turn_away(i, reason)
  local entry, was = entry_at(i), former[i]
  local fingerprint, is_plain_link = fingerprint_of(entry[3]), not string.find(entry[3], '\n', 31, true)
  if was and was[2] == reason then -- it is on that list already
    mark(fingerprint, look_up(fingerprint), SKIPPED, was[1], reason)
  elseif was or not is_plain_link or may_hold(reason) then
    hold(entry, reason, math.min(depths[i], look_up(fingerprint) or depths[i]), was and was[1])
  else
    forget(fingerprint)
    unkept[#unkept + 1] = i
  end
  return reason
end

local function evict(name, reason)
  local entry = pop(name, WORST)
  if entry[2] >= rules.seed_priority then
    push(entry)
    return false
  end
  local i = admitted[fingerprint_of(entry[3])]
  if i then verdicts[i] = turn_away(i, reason) else discard(entry, reason) end
  return true
end

local function admit(i, entry, depth, has_item)
  local name = entry[1]
  local site = site_named(name)
  local refusal = why_closed(site) or (is_trap(name, entry[3]) and 'trap') or (args.full and 'redis_full')
  if refusal then return turn_away(i, refusal) end
  verdicts[i], admitted[fingerprint_of(entry[3])] = enqueue(entry, depth, has_item), i
  if rules.max_queued_per_site > 0 and site.queued > rules.max_queued_per_site then evict(name, 'queue_full') end
  return verdicts[i]
end

local function offer(i, entry, depth, role)
  local fingerprint = fingerprint_of(entry[3])
  if role ~= 'link' and not args.full then add_seed_host(site_named(entry[1]), host_of(entry[3]), role) end
  local least, status, has_item, reason = look_up(fingerprint)
  if not least then
    if role == 'link' and is_offsite(site_named(entry[1]), entry[3]) then
      unkept[#unkept + 1] = i
      return 'offsite'
    end
    if role ~= 'link' and args.full then return 'redis_full' end -- whoever gave the seed is told
    if state.new_links > 0 then -- a refresh follows this many past MAX_PAGES; see revisit.lua
      state.new_links, entry[4] = state.new_links - 1, ''
      if not is_boosted(entry[2]) then entry[2] = entry[2] + REFRESH_BOOST end
    end
    return admit(i, entry, depth, false)
  end
  former[i] = {has_item, reason}
  -- A URL may have been skipped as a copy of one that now redirects to it. A redirect's extras have `via`.
  local is_wanted = CAPS[reason] or (reason == 'junk' and string.find(entry[3], '\163via', 31, true))
  is_wanted = is_wanted or (reason == 'address_refused' and role == 'seed') -- its host is trusted now
  if is_wanted and not has_item then return admit(i, entry, math.min(depth, least), false) end
  if depth < least then
    -- Under a depth limit, what a page links to depends on its depth, so it is read again.
    local had_links = rules.depth_limit > 0 and status >= SUCCESS and status <= SKIPPED
    if status == TOO_DEEP or had_links then return admit(i, entry, depth, has_item) end
    mark(fingerprint, depth, status, has_item, reason)
  end
  if status ~= WAITING then return status == TOO_DEEP and 'waiting' or 'done' end
  if entry[4] ~= '' and not args.is_replay then add_evidence(entry) end
  return 'waiting'
end

-- Evicts the poorest URLs of all sites, until no more than `most` are queued.
local function trim(most, reason, budget)
  for _ = 1, budget do
    if state.queued <= most then return end
    save_sites()
    local worst = call('ZRANGE', prefix .. 'worst', 0, 0, 'WITHSCORES')
    local name = worst[1]
    if not name then return end
    local actual = site_named(name).queued > 0 and call('ZRANGE', prefix .. 'queue:' .. name, 0, 0, 'WITHSCORES')[2]
    if actual == worst[2] and not evict(name, reason) then return end
  end
end

for i = 1, #(names or {}) do verdicts[i] = offer(i, entry_at(i), depths[i], roles[i]) end

if rules.max_queued > 0 then trim(rules.max_queued, 'queue_full', #verdicts + 10) end
if pressure >= MEMORY_SHORT then
  -- `worst` is kept up only while it is needed, so other sites are brought into it a few at a time.
  rules.sheds = true
  for _, name in ipairs(call('ZRANDMEMBER', prefix .. 'active', 10)) do site_named(name) end
  local most = queued_before - (pressure >= MEMORY_CRITICAL and BLOCK or 0)
  trim(math.max(most, SHORT_QUEUE), 'redis_full', #verdicts + BLOCK)
end
return reply({verdicts = verdicts, unkept = unkept, adds = adds})
