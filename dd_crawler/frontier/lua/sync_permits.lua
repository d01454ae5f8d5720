-- Records how a worker's permits were used, then grants those that it asks for without a lease.
-- args: worker, seed; updates, each {token, age of its start or false, ended, health, pause,
--   its host's Crawl-delay or false, its site's new address or false}; wanted, a list of sites,
--   and of addresses, which begin with '@'.
-- Result: for each that is wanted, {token, as grant_permit gives}, or {false, time to wait}.
--include state hashes sites addresses permits
local POLL = 20
local HOLD = 250
math.randomseed(args.seed)

local permits, used = turns_of[args.worker], {}
for i, update in ipairs(args.updates) do used[i] = update[1] end
load_fields(permits, used)
load_fields(places_of[args.worker], used)

for _, update in ipairs(args.updates) do
  local token, age, ended, health, pause, crawl_delay, moved_to = unpack(update)
  local name = get_field(permits, token)
  if name then
    local site = site_named(name)
    if moved_to then
      site.address = moved_to
      free_slot(args.worker, token)
    end
    if age then start_permit(site, token, age, crawl_delay) end
    if ended then end_permit(args.worker, token, site, health, pause) end
  end
end

local function ask_site(name)
  local site = site_named(name)
  if has_room(site) and site.next <= now then
    local token = new_token()
    site.hold = 0
    return {token, grant_permit(name, token)}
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
