-- For a hash of which one call uses many fields, such as a worker's leases. A command costs a script
-- more than its work does, so the fields are read together, and written together as it replies.
local hashes = {}

local function hash_named(name)
  hashes[name] = hashes[name] or {key = prefix .. name, values = {}, changes = {}}
  return hashes[name]
end

local function load_fields(hash, fields)
  in_parts('HMGET', hash.key, fields, function(skipped, values)
    local known = hash.values
    for i = 1, #values do known[fields[skipped + i]] = values[i] end
  end)
end

-- False stands for no value, here and in set_field.
local function get_field(hash, field)
  local value = hash.changes[field]
  if value == nil then value = hash.values[field] end
  if value == nil then
    value = call('HGET', hash.key, field)
    hash.values[field] = value
  end
  return value
end

local function set_field(hash, field, value)
  hash.changes[field] = value
end

-- Redis packs a hash of short fields, and then walks through it for each one. A long field that
-- comes and goes leaves it a hash table.
local MANY_FIELDS, LONG_FIELD = 16, string.rep('-', 65)

local save_state_alone = save_state
function save_state()
  for _, hash in pairs(hashes) do
    local set, deleted, sets, deletes = {}, {}, 0, 0
    for field, value in pairs(hash.changes) do
      if value then
        set[sets + 1], set[sets + 2], sets = field, value, sets + 2
      else
        deleted[deletes + 1], deletes = field, deletes + 1
      end
    end
    if sets > 2 * MANY_FIELDS then set[sets + 1], set[sets + 2], deleted[deletes + 1] = LONG_FIELD, '', LONG_FIELD end
    in_parts('HSET', hash.key, set)
    in_parts('HDEL', hash.key, deleted)
  end
  save_state_alone()
end
