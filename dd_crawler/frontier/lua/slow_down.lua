-- Sets a site's Crawl-delay, or pauses it.
-- args: site; and either origin and crawl_delay, or pause.
--include state hashes sites addresses permits
local site = site_named(args.site)
if args.pause then
  rest_until(site, now + math.min(args.pause, rules.pause_max))
else
  -- A site keeps the longest delay that any of its hosts asks for.
  local delay = math.min(args.crawl_delay, rules.pause_max)
  if delay > site.crawl_delay then rest_until(site, now + delay) end
  if delay > site.crawl_delay or site.crawl_delay_of == args.origin then
    site.crawl_delay, site.crawl_delay_of = delay, args.origin
  end
end
return reply(true)
