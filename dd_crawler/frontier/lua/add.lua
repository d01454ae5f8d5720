-- Offers candidates to their sites' queues.
-- args: candidates, each {site, priority, record, evidence, depth, role}; worker and serial, by
--   which a worker learns that Redis lost its writes; full, when Redis has no memory for new URLs.
-- Result: verdicts, one a candidate: queued, waiting, done, too_deep, or why it was dropped;
--   and adds, the worker's serial before this call.
--include state seen sites evidence queue
local hosts = prefix .. 'hosts'
local adds = 0
if args.worker then
  adds = tonumber(call('HGET', prefix .. 'adds', args.worker)) or 0
  call('HSET', prefix .. 'adds', args.worker, args.serial)
end
local is_repeat = args.worker and adds == args.serial

local function welcome_seed(site, host, role)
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

local function weigh_again(entry)
  local fingerprint = fingerprint_of(entry[3])
  local packed = call('HGET', prefix .. 'ranked', fingerprint)
  if not packed then return end
  local queued = cmsgpack.unpack(packed)
  queued[4] = merge_evidence(queued[4], entry[4])
  call('HSET', prefix .. 'ranked', fingerprint, cmsgpack.pack(queued))
  call('SADD', prefix .. 'changed', fingerprint) -- review.lua has it scored again
end

local function evict(name)
  local entry = pop(name, WORST)
  if entry[2] >= rules.seed_priority then
    push(entry)
    return false
  end
  discard(entry, 'queue_full')
  return true
end

local function admit(entry, depth, has_item)
  local name = entry[1]
  local site = site_named(name)
  local refusal = closure_of(site) or (is_trap(name, entry[3]) and 'trap') or (args.full and 'redis_full')
  if refusal then return refusal end
  local verdict = enqueue(entry, depth, has_item)
  if rules.max_queued_per_site > 0 and site.queued > rules.max_queued_per_site then evict(name) end
  return verdict
end

local function offer(entry, depth, role)
  local fingerprint = fingerprint_of(entry[3])
  if role ~= 'link' and not args.full then welcome_seed(site_named(entry[1]), host_of(entry[3]), role) end
  local least, status, has_item = look_up(fingerprint)
  if not least then
    if role == 'link' and is_offsite(site_named(entry[1]), entry[3]) then return 'offsite' end
    return admit(entry, depth, false)
  end
  if depth < least then
    -- Under a depth limit, what a page links to depends on its depth, so it is read again.
    local had_links = rules.depth_limit > 0 and status >= SUCCESS and status <= SKIPPED
    if status == TOO_DEEP or had_links then return admit(entry, depth, has_item) end
    mark(fingerprint, depth, status, has_item)
  end
  if status ~= WAITING then return status == TOO_DEEP and 'waiting' or 'done' end
  if entry[4] ~= '' and not is_repeat then weigh_again(entry) end
  return 'waiting'
end

local verdicts = {}
for i, candidate in ipairs(args.candidates) do
  verdicts[i] = offer({unpack(candidate, 1, 4)}, candidate[5], candidate[6])
end

if rules.max_queued > 0 then
  for _ = 1, math.min(state.queued - rules.max_queued, #verdicts + 10) do
    save_sites()
    local name = call('ZRANGE', prefix .. 'worst', 0, 0)[1]
    if not name or site_named(name).queued > 0 and not evict(name) then break end
  end
end
return reply({verdicts = verdicts, adds = adds})
