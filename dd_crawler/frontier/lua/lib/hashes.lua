-- For a hash of which one call uses many fields, such as a worker's leases. A command costs a script
-- more than its work does, so the fields are read together, and written together as it replies.
local hashes = {}

local function hash_named(name)
  hashes[name] = hashes[name] or {key = prefix .. name, values = {}, changes = {}}
  return hashes[name]
end

-- Reads ahead, before any of these fields is set.
local function load_fields(hash, fields)
  in_parts('HMGET', hash.key, fields, function(skipped, values)
    for i = 1, #values do hash.values[fields[skipped + i]] = values[i] end
  end)
end

-- False stands for no value, here and in set_field.
local function get_field(hash, field)
  local value = hash.values[field]
  if value == nil then
    value = call('HGET', hash.key, field)
    hash.values[field] = value
  end
  return value
end

local function set_field(hash, field, value)
  hash.values[field], hash.changes[field] = value, value
end

local save_state_alone = save_state
function save_state()
  for _, hash in pairs(hashes) do
    local set, deleted = {}, {}
    for field, value in pairs(hash.changes) do
      if value then
        local size = #set
        set[size + 1], set[size + 2] = field, value
      else
        deleted[#deleted + 1] = field
      end
    end
    in_parts('HDEL', hash.key, deleted)
    in_parts('HSET', hash.key, set)
  end
  save_state_alone()
end
