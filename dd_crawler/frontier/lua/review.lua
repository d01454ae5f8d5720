-- Hands out queued URLs to be scored again: those with new evidence, the best of the best sites,
-- and the next few of all the rest. rerank.lua takes the new priorities.
-- args: changed, best and others, about how many of each; sites, over which the best are spread;
--   cursor, to scan the rest from there, and not from where the workers have got to.
-- Result: fingerprints, joined; evidence; priorities; more, if more have new evidence; cursor.
--include state
local ranked = prefix .. 'ranked'
local fingerprints, evidence, priorities, taken = {}, {}, {}, {}

local function take(fingerprint, packed)
  packed = not taken[fingerprint] and (packed or call('HGET', ranked, fingerprint))
  if not packed then return end
  local entry, n = cmsgpack.unpack(packed), #priorities + 1
  taken[fingerprint] = true
  fingerprints[n], priorities[n], evidence[n] = fingerprint, entry[2], entry[4]
end

local changed = call('SPOP', prefix .. 'changed', args.changed)
for _, fingerprint in ipairs(changed) do take(fingerprint) end
if args.best > 0 then
  local sites = call('ZRANGE', prefix .. 'active', 0, args.sites - 1, 'REV')
  for _, name in ipairs(sites) do
    local most = math.ceil(args.best / #sites)
    for _, member in ipairs(call('ZRANGE', prefix .. 'queue:' .. name, 0, most - 1, 'REV')) do
      if string.sub(member, 1, 1) == 'R' then take(string.sub(member, 2)) end
    end
  end
end
local cursor
if args.others > 0 then
  local start = args.cursor or call('HGET', KEYS[1], 'reviewed') or 0
  local scan = call('HSCAN', ranked, start, 'COUNT', args.others)
  cursor = scan[1]
  if not args.cursor then call('HSET', KEYS[1], 'reviewed', cursor) end
  for i = 1, #scan[2], 2 do take(scan[2][i], scan[2][i + 1]) end
end
return cmsgpack.pack({
  fingerprints = table.concat(fingerprints), evidence = evidence, cursor = cursor,
  priorities = priorities, more = #changed == args.changed,
})
