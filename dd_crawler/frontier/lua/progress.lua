-- Looks at the partition, and changes nothing.
-- args: worker, if one asks; top, the number of sites to list, and skip, how many to pass over.
-- Result: progress(), with now, stored, revisits, clock (see history.lua), failed (the length of that
--   requeue list), sites (how many have a queue) and top, each {site, best priority, queued}.
--include state seen sites queue
local result = progress()
result.sites = call('ZCARD', prefix .. 'active')
result.top, result.now, result.stored, result.revisits = {}, now, state.stored, state.revisits
result.clock = tonumber(call('HGET', KEYS[1], 'clock')) or 0
result.failed = call('LLEN', prefix .. 'shelf:failed')
if args.top > 0 then
  local listed = call('ZRANGE', prefix .. 'active', args.skip, args.skip + args.top - 1, 'REV')
  for i, name in ipairs(listed) do
    local site = site_named(name)
    result.top[i] = {name, site.best, site.queued}
  end
end
return cmsgpack.pack(result)
