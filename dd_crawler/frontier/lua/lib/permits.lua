-- A permit is permission to send one request to a site. Permits enforce the site's
-- concurrency and delay, and the delay adapts to how it answers. politeness/throttle.py has the same
-- rules for scrapes. A worker's permits are stored in the hash `turns:<worker>`.
local LEAST_GROWN_DELAY = 50
local FORGIVEN_PER_SUCCESS = 0.1
local DEAD_FOR = 3600 * 1000
local MOST_COOLDOWNS = 3 -- cool-downs for a site that has answered before; one that never has gets one
local MOST_REFUSAL_ROUNDS = 20 -- over an hour at the default delays, as quotas run out and return
local turns_of = memo(function(worker) return hash_named('turns:' .. worker) end)
local second, microsecond = tonumber(clock[1]), tonumber(clock[2])

-- Unique without a counter, which a restarted Redis could wind back: a call lasts more
-- microseconds than it makes tokens.
local function new_token()
  microsecond = microsecond + 1
  return string.format('%d%06d', second, microsecond)
end

-- Gives whether the site waits for this request to be sent (its delay counts from that moment),
-- the address at which it has a slot or false, and the time until it may be sent.
local function grant_permit(name, token)
  local site = site_named(name)
  site.flight = site.flight + 1
  if delay_of(site) > 0 then site.gate = token end
  set_field(turns_of[args.worker], token, name)
  local wait = site.address and take_slot(site.address, token)
  return site.gate ~= nil, wait and site.address or false, wait or 0
end

local function rest_until(site, time)
  site.next = math.max(site.next, math.ceil(time))
end

-- A host's Crawl-delay rests the whole site, but only after a request to that host.
local function start_permit(site, token, age, crawl_delay)
  if site.gate ~= token then return end
  site.gate = nil
  local delay = math.max(rules.delay, site.delay, math.min(crawl_delay or site.crawl_delay, rules.pause_max))
  rest_until(site, now - age + delay * (1 + rules.jitter * math.random()))
end

local function record_success(site)
  site.answered, site.failures, site.refusals = true, 0, 0
  site.strikes = max(0, site.strikes - FORGIVEN_PER_SUCCESS)
  site.delay = site.delay * rules.delay_decay
  if site.delay < max(rules.delay, LEAST_GROWN_DELAY) then site.delay = 0 end
end

local function record_failure(site, is_down)
  site.strikes = math.min(site.strikes + 1, 2)
  if site.strikes > 1 then -- one stray error changes nothing
    local grown = math.max(delay_of(site), LEAST_GROWN_DELAY) * rules.delay_growth
    site.delay = math.min(grown, rules.delay_max)
    rest_until(site, now + delay_of(site))
  end
  if is_down then
    site.failures = site.failures + 1
  elseif site.flight == 0 then -- requests that were out together count once
    site.refusals = site.refusals + 1
  end
  local is_dead = site.failures > rules.failure_limit * (site.answered and MOST_COOLDOWNS or 1)
  if is_dead or site.refusals > rules.failure_limit * MOST_REFUSAL_ROUNDS then
    site.dead_until = now + DEAD_FOR
    site.next, site.delay = 0, 0
  elseif is_down and site.failures % rules.failure_limit == 0 then
    rest_until(site, now + rules.cooldown)
    count('cooldowns')
  end
end

local function end_permit(worker, token, site, health, pause)
  set_field(turns_of[worker], token, false)
  free_slot(worker, token)
  if site.flight == 0 then return end -- it was only a slot at an address
  site.flight = site.flight - 1
  if site.gate == token then site.gate = nil end
  if health == 'well' then
    record_success(site)
  elseif health ~= 'unknown' then
    record_failure(site, health == 'down')
  end
  if pause > 0 then rest_until(site, now + math.min(pause, rules.pause_max)) end
end
