-- Which commands the user's ACL forbids on KEYS[1]. A script that met one would stop half way.
-- ARGV: the commands. Result: those that are forbidden.
local forbidden, key = {}, KEYS[1]
for _, name in ipairs(ARGV) do
  -- Only keys are checked among the arguments, and no command of ours needs more than three.
  local is_known, is_allowed = pcall(redis.acl_check_cmd, name, key, key, key)
  if is_known and not is_allowed then forbidden[#forbidden + 1] = name end
end
return forbidden
