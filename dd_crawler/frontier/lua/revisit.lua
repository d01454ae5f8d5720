-- Queues pages that were stored earlier, for a refresh. One that is queued already is left alone.
-- args: pages, each {site, priority, record, depth, fetched}. With `fetched`, a time, the page is
--   not queued now, but becomes due as RECRAWL_AFTER says.
--   Or else: refreshing, 1 while a refresh lasts; new_links, how many it may follow past MAX_PAGES.
-- Result: true.
--include state seen sites queue
if args.refreshing then state.refreshing, state.new_links = args.refreshing, args.new_links end
for _, page in ipairs(args.pages or {}) do
  local name, priority, record = page[1], page[2], page[3]
  local site, fingerprint = site_named(name), fingerprint_of(record)
  local depth, status = look_up(fingerprint)
  if not depth then -- the crawl's state was lost, and only its folder is left
    depth, status = page[4], SUCCESS
    site.items, state.items = site.items + 1, state.items + 1
    mark(fingerprint, depth, status, true)
  end
  if site.dead_until > 0 then site.dead_until, site.failures, site.refusals, site.strikes = 0, 0, 0, 0 end
  if page[5] then
    call('ZADD', prefix .. 'fetched', page[5], cmsgpack.pack({name, priority, record, ''}))
  elseif status > TOO_DEEP then
    enqueue({name, priority + REFRESH_BOOST, record, ''}, depth, true)
  end
end
return reply(true)
