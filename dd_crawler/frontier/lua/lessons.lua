-- Adds to the crawl's log of model updates, and reads on in it. The log keeps only the latest.
-- args: lessons, the packed updates; after, how many the reader has had; most, to read; kept.
-- Result: total, ever added; lessons, which follow the first `after` of all.
--include state
local log, about = prefix .. 'lessons', prefix .. 'lessons:about'
if #args.lessons > 0 then
  for _, lesson in ipairs(args.lessons) do call('RPUSH', log, lesson) end
  call('LTRIM', log, -args.kept, -1)
  call('HINCRBY', about, 'total', #args.lessons)
end
local total = tonumber(call('HGET', about, 'total')) or 0
local gone = total - call('LLEN', log)
local after = math.min(total, math.max(args.after, gone))
local lessons = call('LRANGE', log, after - gone, after - gone + args.most - 1)
return cmsgpack.pack({total = total, after = after, lessons = lessons})
