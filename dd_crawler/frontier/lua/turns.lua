-- Records what a worker's turns came to, then grants those that it asks for without a lease.
-- args: worker, seed; news, each {token, age of its start or false, ended, health, pause,
--   its host's Crawl-delay or false}; wanted, a list of sites.
-- Result: for each wanted site, {token, holds_gate}, or {false, time to wait}.
--include state sites turns
local POLL = 20
local HOLD = 250
math.randomseed(args.seed)

for _, news in ipairs(args.news) do
  local token, age, ended, health, pause, crawl_delay = unpack(news)
  local name = call('HGET', prefix .. 'turns:' .. args.worker, token)
  if name then
    local site = site_named(name)
    if age then start_turn(site, token, age, crawl_delay) end
    if ended then end_turn(args.worker, token, site, health, pause) end
  end
end

local grants = {}
for i, name in ipairs(args.wanted) do
  local site = site_named(name)
  if has_room(site) and site.next <= now then
    local token = new_token()
    site.hold = 0
    grants[i] = {token, grant_turn(name, token)}
  else
    site.hold = math.ceil(math.max(site.next, now)) + HOLD -- work in hand goes before new claims
    grants[i] = {false, site.next > now and site.next - now or POLL}
  end
end
return reply(grants)
