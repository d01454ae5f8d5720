-- Records how a worker's permits were used, then grants those that it asks for without a lease.
-- args: worker, seed; updates, as columns of {token, age of its start or false, ended, health, pause,
--   its host's Crawl-delay or false, its site's new address or false}; wanted, a list of sites,
--   and of addresses, which begin with '@'.
-- Result: for each that is wanted, {token, as grant_permit gives}, or {false, time to wait}.
--include state hashes sites addresses permits
local POLL = 20
local HOLD = 250
math.randomseed(args.seed)

local permits = turns_of[args.worker]
local used, ages, ends, healths, pauses, crawl_delays, moves = unpack(args.updates)
used = used or {}
load_fields(permits, used)
load_fields(places_of[args.worker], used)

for i = 1, #used do
  local token = used[i]
  local name = get_field(permits, token)
  if name then
    local site = site_named(name)
    if moves[i] then
      site.address = moves[i]
      free_slot(args.worker, token)
    end
    if ages[i] then start_permit(site, token, ages[i], crawl_delays[i]) end
    if ends[i] then end_permit(args.worker, token, site, healths[i], pauses[i]) end
  end
end

local function ask_site(name)
  local site = site_named(name)
  if has_room(site) and site.next <= now then
    local token = new_token()
    site.hold = 0
    return {token, {grant_permit(name, token)}}
  end
  site.hold = math.ceil(math.max(site.next, now)) + HOLD -- work in hand goes before new claims
  return {false, site.next > now and site.next - now or POLL}
end

-- The slot is held as a permit is, so that it too comes back if the worker dies.
local function ask_address(name)
  local token = new_token()
  local wait = take_slot(name, token)
  if wait then
    set_field(permits, token, name)
    return {token, {false, name, wait}}
  end
  local address = addresses[name]
  address.hold = now + HOLD
  return {false, math.max(POLL, address.next - BOOKED_AHEAD - now)}
end

local grants = {}
for i, name in ipairs(args.wanted) do
  grants[i] = (string.sub(name, 1, 1) == '@' and ask_address or ask_site)(name)
end
return reply(grants)
