-- What the partition holds back, as frontier/held.py describes. It changes nothing.
-- Result: lists, each {name, uncompressed entries, blocks}; left_out, by reason, about how many links
--   there are on the pages that are kept; queued.
--include state
local lists, left_out = {}, {}
for i, list in ipairs(call('SMEMBERS', prefix .. 'held')) do
  lists[i] = {list, call('LLEN', prefix .. 'held:' .. list), call('LLEN', prefix .. 'blocks:' .. list)}
  for reason in string.gmatch(string.match(list, '^pages(.*)') or '', '%S+') do
    left_out[reason] = left_out[reason]
      or math.max(1, call('PFCOUNT', prefix .. 'left_out:' .. reason, prefix .. 'left_out_before:' .. reason))
  end
end
local counted = {}
for reason, amount in pairs(left_out) do counted[#counted + 1] = {reason, amount} end
return cmsgpack.pack({lists = lists, left_out = counted, queued = state.queued})
