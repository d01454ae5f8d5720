-- Hands out queued URLs to be scored again: those with new evidence, the best of the best sites,
-- and the next few of all the rest. rerank.lua takes the new priorities.
-- args: changed, best and others, about how many of each; sites, over which the best are spread;
--   cursor, to scan the rest from there, and not from where the workers have got to.
-- Result: handles; evidence; priorities; more, if more have new evidence; cursor.
--include state seen ranked
local handles, evidence, priorities, taken = {}, {}, {}, {}

local function give(handle, priority, its_evidence)
  if taken[handle] then return end
  local n = #handles + 1
  taken[handle], handles[n], priorities[n], evidence[n] = true, handle, priority, its_evidence
end

local function read(handle, priority)
  if taken[handle] then return end
  local chunk, member = split_handle(handle)
  if chunk then
    priority = priority or tonumber(call('ZSCORE', prefix .. 'P' .. chunk, member))
    if priority then give(handle, priority, (cmsgpack.unpack(body_at(chunk, member)))) end
  else
    local entry = lone_entry(handle)
    if entry then give(handle, entry[2], entry[4]) end
  end
end

local function insert_in_order(heads, head)
  local low, high = 1, #heads + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if heads[middle].priority > head.priority then high = middle else low = middle + 1 end
  end
  table.insert(heads, low, head)
end

-- Merges the site's lone entries and chunks, from the best down.
local function read_best(name, most)
  local members, heads = call('ZRANGE', prefix .. 'queue:' .. name, -most, '-1', 'WITHSCORES'), {}
  for i = 1, #members, 2 do
    local kind, rest, priority = string.sub(members[i], 1, 1), string.sub(members[i], 2), tonumber(members[i + 1])
    if kind == 'R' then heads[#heads + 1] = {priority = priority, handle = rest} end
    if kind == 'T' then heads[#heads + 1] = {priority = priority, chunk = rest .. ':' .. name, rank = 0} end
  end
  for _ = 1, most do
    local head = table.remove(heads)
    if not head then return end
    if head.chunk then
      local two = call('ZRANGE', prefix .. 'P' .. head.chunk, digits[head.rank], digits[head.rank + 1], 'REV', 'WITHSCORES')
      read(two[1] .. head.chunk, head.priority)
      head.rank, head.priority = head.rank + 1, tonumber(two[4])
      if head.priority then insert_in_order(heads, head) end
    else
      read(head.handle)
    end
  end
end

-- A scan goes through the lone entries and then the chunks, from the cursor '0' until it is '0'
-- again. Each of these steps gives the next cursor, and how many entries it read.
local function scan_lone(cursor, most)
  local scan = call('HSCAN', RANKED, cursor, 'COUNT', most)
  for i = 1, #scan[2], 2 do
    local entry = cmsgpack.unpack(scan[2][i + 1])
    give(scan[2][i], entry[2], entry[4])
  end
  return scan[1] == '0' and '-' or scan[1], #scan[2] / 2
end

local function scan_chunk(cursor)
  local next_cursor, chunk, bodies = next_chunk(cursor)
  if not next_cursor then return '0', 0 end
  local members = call('ZRANGE', prefix .. 'P' .. chunk, '0', '-1', 'WITHSCORES')
  for i = 1, #members, 2 do
    give(members[i] .. chunk, tonumber(members[i + 1]), (cmsgpack.unpack(bodies[index_of(members[i]) + 1])))
  end
  return next_cursor, #members / 2
end

-- Gives the cursor to go on from, and how many more than `most` it read, as chunks come whole.
local function read_others(cursor, most)
  while most > 0 do
    local amount
    cursor, amount = (tonumber(cursor) and scan_lone or scan_chunk)(cursor, most)
    most = most - amount
    if cursor == '0' then break end
  end
  return cursor, math.max(0, -most)
end

local changed = call('SPOP', prefix .. 'changed', args.changed)
for _, handle in ipairs(changed) do read(handle) end
if args.best > 0 then
  local sites = call('ZRANGE', prefix .. 'active', 0, args.sites - 1, 'REV')
  for _, name in ipairs(sites) do read_best(name, math.ceil(args.best / #sites)) end
end
local cursor
if args.cursor then
  cursor = read_others(args.cursor, args.others)
elseif args.others > 0 then
  local left_at = call('HMGET', KEYS[1], 'reviewed', 'reviewed_ahead')
  local reached, ahead = read_others(left_at[1] or '0', args.others - (tonumber(left_at[2]) or 0))
  call('HSET', KEYS[1], 'reviewed', reached, 'reviewed_ahead', ahead)
end
return cmsgpack.pack({
  handles = handles, evidence = evidence, cursor = cursor, priorities = priorities, more = #changed == args.changed,
})
