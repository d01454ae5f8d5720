-- Hands out queued URLs to be scored again: those with new evidence, the best of the best sites,
-- and the next few of all the rest. rerank.lua takes the new priorities.
-- args: changed, best and others, about how many of each; sites, over which the best are spread.
-- Result: fingerprints and evidence, each joined; priorities; more, if more have new evidence.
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
if args.others > 0 then
  local scan = call('HSCAN', ranked, call('HGET', KEYS[1], 'reviewed') or 0, 'COUNT', args.others)
  call('HSET', KEYS[1], 'reviewed', scan[1])
  for i = 1, #scan[2], 2 do take(scan[2][i], scan[2][i + 1]) end
end
return cmsgpack.pack({
  fingerprints = table.concat(fingerprints), evidence = table.concat(evidence),
  priorities = priorities, more = #changed == args.changed,
})
