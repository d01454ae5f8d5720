-- What every script starts from. KEYS[1] is the partition's state; ARGV[1] has the script's
-- arguments and ARGV[2] the crawl's id and rules, both as msgpack maps. Times are milliseconds.
-- Other keys are named from `prefix`; Connection.script keeps that safe on a cluster.
local prefix = string.sub(KEYS[1], 1, -6)
local args = cmsgpack.unpack(ARGV[1])
local rules = cmsgpack.unpack(ARGV[2])
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

local TOTALS = {'queued', 'leased', 'items', 'ended', 'seen', 'hashes', 'splits', 'epoch', 'paused', 'restricted', 'refreshing', 'new_links', 'revisits', 'stored'}
local stored = call('HMGET', KEYS[1], 'id', unpack(TOTALS))
if stored[1] ~= rules.crawl_id then
  return redis.error_reply('CRAWLGONE')
end
local state = {}
for i, name in ipairs(TOTALS) do
  stored[name] = tonumber(stored[i + 1]) or 0
  state[name] = stored[name]
  if name == 'stored' and not stored[i + 1] then stored[name], state[name] = nil, state.items end -- an older crawl
end

-- A refresh adds this to the priority of its URLs. They go first, and no limit on pages stops them.
local REFRESH_BOOST = 1e13
local function is_boosted(priority) return priority > REFRESH_BOOST / 2 end

-- Runs a command with any number of arguments, or not at all if there are none.
local MOST_ARGUMENTS = 1000 -- Lua's `unpack` has a limit
local function in_parts(command, key, arguments, on_reply)
  for first = 1, #arguments, MOST_ARGUMENTS do
    local answer = call(command, key, unpack(arguments, first, math.min(first + MOST_ARGUMENTS - 1, #arguments)))
    if on_reply then on_reply(first - 1, answer) end
  end
end

local counts = {}
local function count(name, amount)
  counts[name] = (counts[name] or 0) + (amount or 1)
end

local function save_state()
  for _, name in ipairs(TOTALS) do
    if state[name] ~= stored[name] then call('HSET', KEYS[1], name, state[name]) end
  end
  for name, amount in pairs(counts) do call('HINCRBY', prefix .. 'counts', name, amount) end
end
