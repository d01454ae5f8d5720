-- A site's shared state, and its place in the schedule: in the sorted set `ready` by its best
-- priority, in `resting` by the time of its next permit, or in neither until a request ends.
-- The fields' names are stored.
local SITE_DEFAULTS = {__index = {
  queued = 0, leased = 0, items = 0,
  flight = 0, -- permits in use. `gate`, if set, is the token of one whose request is not sent yet
  next = 0, hold = 0, -- no permit before `next`; no claim before `hold`, as a request awaits a permit
  delay = 0, crawl_delay = 0, strikes = 0, failures = 0, refusals = 0, dead_until = 0,
}} -- and flags: answered, in_scope, banned, kept
local loaded = {}

local function load_site(name, packed)
  loaded[name] = loaded[name] or setmetatable(packed and cmsgpack.unpack(packed) or {}, SITE_DEFAULTS)
  return loaded[name]
end

local function site_named(name)
  return loaded[name] or load_site(name, call('HGET', prefix .. 'sites', name))
end

local function load_sites(names)
  in_parts('HMGET', prefix .. 'sites', names, function(skipped, values)
    for i = 1, #values do load_site(names[skipped + i], values[i]) end
  end)
end

local function delay_of(site)
  return max(rules.delay, site.delay, site.crawl_delay)
end

-- Why the site takes no more URLs, if it does not.
local function why_closed(site)
  if site.banned then return 'banned' end
  if state.restricted == 1 and not site.kept then return 'irrelevant_site' end
  if rules.max_pages_per_site > 0 and site.items >= rules.max_pages_per_site then
    return 'site_full'
  end
end

-- Why its queued URLs are to end without a request, if they are.
local function refusal_of(site)
  if rules.domain_limit and not site.in_scope then return 'offsite' end -- queued before the limit
  return (site.banned or not site.boosted) and why_closed(site) or (site.dead_until > now and 'site_dead') or nil
end

local function has_room(site)
  local most = site.failures >= rules.failure_limit and 1 or rules.concurrency
  return not site.gate and site.flight < most
end

local function claimable_at(site, refusal)
  if refusal then return 0 end
  local cap = rules.max_pages_per_site
  if has_room(site) and (cap == 0 or site.boosted or site.items + site.leased < cap) then
    return max(site.next, site.hold)
  end
end

local function best_of(name)
  return tonumber(call('ZRANGE', prefix .. 'queue:' .. name, '-1', '-1', 'WITHSCORES')[2])
end

-- `leaving` has, for each sorted set, the sites that are to be removed from it.
local function schedule(name, site, leaving)
  local best = site.queued > 0 and best_of(name) or nil
  site.boosted = best and is_boosted(best) or nil -- its next URL belongs to a refresh
  local at = best and claimable_at(site, refusal_of(site))
  local where = at and (at <= now and 'ready' or 'resting') or nil
  if best ~= site.best then
    if best then call('ZADD', prefix .. 'active', best, name) else table.insert(leaving.active, name) end
  end
  if site.where and site.where ~= where then table.insert(leaving[site.where], name) end
  if where == 'resting' then
    call('ZADD', prefix .. where, at, name)
  elseif where and (site.where ~= where or site.best ~= best) then
    call('ZADD', prefix .. where, best, name)
  end
  site.best, site.where = best, where
  if rules.max_queued > 0 or rules.sheds then
    local worst = best and call('ZRANGE', prefix .. 'queue:' .. name, 0, 0, 'WITHSCORES')[2]
    if worst then call('ZADD', prefix .. 'worst', worst, name) else table.insert(leaving.worst, name) end
  end
end

local function save_sites()
  if not next(loaded) then return end
  local defaults, leaving = SITE_DEFAULTS.__index, {active = {}, ready = {}, resting = {}, worst = {}}
  local saved, deleted = {}, {}
  for name, site in pairs(loaded) do
    schedule(name, site, leaving)
    for field, value in pairs(site) do
      if value == defaults[field] then site[field] = nil end
    end
    if next(site) then
      local size = #saved
      saved[size + 1], saved[size + 2] = name, cmsgpack.pack(site)
    else
      deleted[#deleted + 1] = name
    end
  end
  for key, names in pairs(leaving) do in_parts('ZREM', prefix .. key, names) end
  in_parts('HSET', prefix .. 'sites', saved)
  in_parts('HDEL', prefix .. 'sites', deleted)
  loaded = {}
end

-- Every script that changes anything ends with this.
local function reply(result)
  save_sites()
  save_state()
  return cmsgpack.pack(result)
end
