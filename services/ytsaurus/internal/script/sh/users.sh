sha256() { printf '%s' "$1" | sha256sum | cut -d' ' -f1; }

# quietly WHAT ARGUMENT... hides what yt prints, since its errors repeat their arguments.
quietly() {
  local what=$1
  shift
  yt "$@" >/dev/null 2>&1 || fail "cannot $what"
}

administers() {
  local answer
  answer=$(yt check-permission --format json -- "$1" administer / | tr -d ' \n') || return 1
  [[ $answer == *'"action":"allow"'* ]]
}

# make_superuser NAME TOKEN PASSWORD, of which the last two may be empty.
make_superuser() {
  local name groups node
  name=$(yson_string "$1")
  yt create user --attributes "{name=$name}" --ignore-existing
  groups=$(json "//sys/users/$(path_step "$1")/@member_of")
  if [[ $groups != *'"superusers"'* ]]; then yt add-member -- "$1" superusers; fi
  await "the new superuser's rights" administers "$1"
  if [[ -n $2 ]]; then
    node=//sys/cypress_tokens/$(sha256 "$2")
    quietly "register a token" create map_node "$node" --ignore-existing
    quietly "give a token to its user" set "$node/@user" "$name"
  fi
  if [[ -n $3 ]]; then
    quietly "set a password" execute set_user_password "{user=$name;new_password_sha256=\"$(sha256 "$3")\"}"
  fi
}
