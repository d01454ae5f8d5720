-- What every script starts from. KEYS[1] is the partition's state; ARGV[1] has the script's
-- arguments and ARGV[2] the crawl's id and rules, both as msgpack maps. Times are milliseconds.
-- Other keys are named from `prefix`; Connection.script keeps that safe on a cluster.
local prefix = string.sub(KEYS[1], 1, -6)
local args = cmsgpack.unpack(ARGV[1])
local rules = cmsgpack.unpack(ARGV[2])
local call, sub, byte, max = redis.call, string.sub, string.byte, math.max -- locals are found faster
local clock = call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

local TOTALS = {'queued', 'leased', 'items', 'ended', 'seen', 'hashes', 'splits', 'epoch', 'paused', 'restricted', 'refreshing', 'new_links', 'revisits', 'stored'}
local stored = call('HMGET', KEYS[1], 'id', unpack(TOTALS))
if stored[1] ~= rules.crawl_id then
  return redis.error_reply('CRAWLGONE')
end
local state = {}
for i = 1, #TOTALS do
  stored[i] = tonumber(stored[i + 1]) or TOTALS[i] ~= 'stored' and 0
  state[TOTALS[i]] = stored[i] or state.items -- an older crawl has no `stored`
end

-- A table that makes each value when it is first asked for.
local function memo(make)
  return setmetatable({}, {__index = function(made, key)
    local value = make(key)
    made[key] = value
    return value
  end})
end

-- Whole numbers as text. Redis and Lua print a number as a float, which costs as much as a command.
local digits = memo(function(number) return string.format('%d', number) end)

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
  local changed = {}
  for i = 1, #TOTALS do
    local name, size = TOTALS[i], #changed
    if state[name] ~= stored[i] then changed[size + 1], changed[size + 2] = name, digits[state[name]] end
  end
  in_parts('HSET', KEYS[1], changed)
  for name, amount in pairs(counts) do call('HINCRBY', prefix .. 'counts', name, amount) end
end
