-- Leases URLs to a worker, each with a permit, by softmax over the ready sites' best priorities.
-- args: worker, want, seed (for the draw), seeding (it has more to add), takes_suspect,
--   lists_offers (also say which sites are still ready).
-- Result: progress(), with leases (see decode_lease in codec.py), wait (until something is due) and offers.
-- If the reply is lost, renew.lua gives the leases back.
--include state hashes seen sites queue addresses permits bar
local SAMPLED_SITES = 256
local UPKEEP = 200 -- entries that one call moves, of each kind
local RECENTLY = 2500
local SUSPECT_LAPSES = 2
math.randomseed(args.seed)

local function due_in(key, time)
  return call('ZRANGE', prefix .. key, '0', time, 'BYSCORE', 'LIMIT', '0', digits[UPKEEP])
end

local function queue_what_is_due()
  for _, packed in ipairs(due_in('delayed', now)) do
    state.queued = state.queued - call('ZREM', prefix .. 'delayed', packed)
    push(cmsgpack.unpack(packed))
  end
  if rules.recrawl_after > 0 then
    for _, packed in ipairs(due_in('fetched', recrawl_cutoff())) do
      call('ZREM', prefix .. 'fetched', packed)
      queue_again(cmsgpack.unpack(packed), false)
    end
  end
  local depth = parked_depth_within_limit()
  if depth then
    local parked = call('LPOP', prefix .. 'parked:' .. depth, UPKEEP) or {}
    if #parked < UPKEEP then call('ZREM', prefix .. 'parked', depth) end
    for _, packed in ipairs(parked) do
      local entry = cmsgpack.unpack(packed)
      local least, status, has_item = look_up(fingerprint_of(entry[3]))
      if status == TOO_DEEP then enqueue(entry, least, has_item) end
    end
  end
  for _, name in ipairs(due_in('resting', now)) do site_named(name) end
  save_sites()
end

-- How many more pages MAX_PAGES allows. The URLs of a refresh do not need any.
local pages_left = rules.max_pages > 0 and rules.max_pages - state.items - state.leased
  or args.is_at_limit and 0 or math.huge

local function allowance()
  if state.paused == 1 then return 0 end
  local most = args.want
  if state.refreshing == 0 then most = math.min(most, pages_left) end
  -- With few sites, a worker that claims as it finishes would leave a newcomer nothing.
  local workers = call('ZCOUNT', prefix .. 'workers', now + rules.lease_timeout - RECENTLY, '+inf')
  if workers > 1 then
    local share = math.floor(call('ZCARD', prefix .. 'active') * rules.concurrency / workers)
    most = math.min(most, math.max(1, share) - call('HLEN', prefix .. 'turns:' .. args.worker))
  end
  return most
end

local held, hosts = hash_named('leases:' .. args.worker), hash_named('hosts')
local takes_suspect = args.takes_suspect
local function lease_from(name, site, refusal)
  -- A site that keeps failing is tried from both ends of its queue: only one section may be broken.
  local tries_elsewhere = site.failures >= rules.failure_limit and site.failures % 2 == 1
  local entry = pop(name, tries_elsewhere and WORST or BEST)
  local record = entry[3]
  local depth, _, has_item = look_up(fingerprint_of(record))
  if beyond_limit(depth) then
    enqueue(entry, depth, has_item)
    return
  end
  local lapses = byte(record, LAPSES)
  refusal = refusal or (not has_item and is_trap(name, record) and 'trap')
    or (lapses >= rules.lapse_limit and 'kills_workers')
  if not refusal and lapses >= SUSPECT_LAPSES then
    -- One at a time, so that a page that kills workers takes no others down with it.
    if not takes_suspect then return push_later(entry, 200) end
    takes_suspect = false
  end
  local token = new_token()
  local packed = cmsgpack.pack({name, entry[2], record, entry[4], depth})
  set_field(held, token, packed)
  site.leased, state.leased = site.leased + 1, state.leased + 1
  local on_seed_host = site.in_scope and get_field(hosts, host_of(record)) == 'seed'
  local holds_gate, address, wait = false, false, 0
  if not refusal then holds_gate, address, wait = grant_permit(name, token) end
  return {token, packed, has_item, on_seed_host or false, refusal, holds_gate, address, wait}
end

-- Each site's draws arrive at exponential intervals, at the rate exp(priority / temperature).
-- The earliest arrivals are a softmax sample. Times are kept as logarithms, which cannot overflow.
local log, random = math.log, math.random
local function interval(priority)
  return log(-log(max(random(), 1e-12)) + 1e-12) - priority / rules.temperature
end

local function later(time, more)
  if time < more then time, more = more, time end
  return time + log(1 + math.exp(more - time))
end

local function ready_sites()
  return call('ZRANGE', prefix .. 'ready', 0, SAMPLED_SITES - 1, 'REV', 'WITHSCORES')
end

local function draw(most)
  local ready, race, leases = ready_sites(), {}, {}
  for i = 1, #ready, 2 do
    local best = tonumber(ready[i + 1])
    race[#race + 1] = {interval(best), ready[i], best}
  end
  local admits, save_bar = open_bar(tonumber(ready[2]))
  table.sort(race, function(a, b) return a[1] > b[1] end)
  for _ = 1, most + UPKEEP do
    local drawn = #leases < most and table.remove(race)
    if not drawn then break end
    local name = drawn[2]
    local site = site_named(name)
    site.boosted = is_boosted(drawn[3]) or nil
    local refusal = refusal_of(site)
    if site.queued > 0 and (claimable_at(site, refusal) or now + 1) <= now
      and (site.boosted or #leases < pages_left)
      and (refusal or passes_address(name, site)) and admits(drawn[3]) then
      leases[#leases + 1] = lease_from(name, site, refusal)
      if site.queued > 0 and not site.gate then
        drawn[3] = fronts[name] and fronts[name].priority or best_of(name)
        drawn[1] = later(drawn[1], interval(drawn[3]))
        local position, time = #race, drawn[1]
        while position > 0 and race[position][1] < time do
          race[position + 1], position = race[position], position - 1
        end
        race[position + 1] = drawn
      end
    end
  end
  save_bar()
  return leases, ready
end

local function soonest(key)
  return tonumber(call('ZRANGE', prefix .. key, '0', '0', 'WITHSCORES')[2]) or math.huge
end

call('ZADD', prefix .. 'workers', now + rules.lease_timeout, args.worker)
call(args.seeding and 'SADD' or 'SREM', prefix .. 'seeders', args.worker)
queue_what_is_due()
local leases, drawn_from, most = {}, {}, allowance()
if most > 0 then leases, drawn_from = draw(most) end
save_sites()

local result = progress()
result.leases = leases
result.wait = math.max(0, math.min(soonest('resting'), soonest('delayed')) - now)
if args.lists_offers then result.drawn_from, result.offers = drawn_from, ready_sites() end
return reply(result)
