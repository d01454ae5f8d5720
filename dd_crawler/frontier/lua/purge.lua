-- Discards banned URLs from the queues.
-- args: verdicts, whether each of some fingerprints is banned; fifos, each {site, priority}.
--   Records with a verdict are taken from the head of each FIFO list, and those that are not banned
--   go to its tail, so a list that is rotated all the way round keeps its order.
--   Or else: handles, of banned entries with evidence.
-- Result: how many were discarded.
--include state seen sites queue
local verdicts, discarded = args.verdicts or {}, 0
local judged = 0
for _ in pairs(verdicts) do judged = judged + 1 end
local last = tostring(judged) -- one record more than can have a verdict, to see if a list goes on

local function drop(entry)
  local site = site_named(entry[1])
  site.queued, state.queued, discarded = site.queued - 1, state.queued - 1, discarded + 1
  discard(entry, 'banned')
end

local function purge_fifo(name, priority)
  local fifo = prefix .. 'L' .. priority .. ':' .. name
  local head, kept, taken = call('LRANGE', fifo, '0', last), {}, 0
  for _, record in ipairs(head) do
    local is_banned = verdicts[fingerprint_of(record)]
    if is_banned == nil then break end
    verdicts[fingerprint_of(record)], taken = nil, taken + 1
    if is_banned then drop({name, priority, record}) else kept[#kept + 1] = record end
  end
  if #kept > 0 then call('RPUSH', fifo, unpack(kept)) end
  if #kept > 0 or taken < #head then return call('LTRIM', fifo, taken, -1) end
  if site_named(name).queued == 0 then return call('DEL', fifo, prefix .. 'queue:' .. name) end
  call('DEL', fifo)
  call('ZREM', prefix .. 'queue:' .. name, 'L' .. priority)
end

local names = {}
for i, fifo in ipairs(args.fifos or {}) do names[i] = fifo[1] end
load_sites(names)
for _, fifo in ipairs(args.fifos or {}) do purge_fifo(fifo[1], fifo[2]) end
for _, handle in ipairs(args.handles or {}) do
  local entry = take_ranked(handle)
  if entry then drop(entry) end
end
return reply(discarded)
