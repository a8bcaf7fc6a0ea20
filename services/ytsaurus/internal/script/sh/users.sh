sha256() { printf '%s' "$1" | sha256sum | cut -d' ' -f1; }

# quietly WHAT ARGUMENT... hides what yt prints, since its errors repeat their arguments.
quietly() {
  local what=$1
  shift
  yt "$@" >/dev/null 2>&1 || fail "cannot $what"
}

# permitted USER PERMISSION PATH
permitted() {
  local answer
  answer=$(yt check-permission --format json -- "$1" "$2" "$3" | tr -d ' \n') || return 1
  [[ $answer == *'"action":"allow"'* ]]
}

create_user() { yt create user --attributes "{name=$(yson_string "$1")}" --ignore-existing; }

# give_token USER TOKEN
give_token() {
  local node
  node=//sys/cypress_tokens/$(sha256 "$2")
  quietly "register a token" create map_node "$node" --ignore-existing
  quietly "give a token to its user" set "$node/@user" "$(yson_string "$1")"
}

# make_user NAME TOKEN
make_user() {
  create_user "$1"
  give_token "$1" "$2"
}

# make_superuser NAME TOKEN PASSWORD, of which the last two may be empty.
make_superuser() {
  local groups
  create_user "$1"
  groups=$(json "//sys/users/$(path_step "$1")/@member_of")
  if [[ $groups != *'"superusers"'* ]]; then yt add-member -- "$1" superusers; fi
  await "the new superuser's rights" permitted "$1" administer /
  if [[ -n $2 ]]; then give_token "$1" "$2"; fi
  if [[ -n $3 ]]; then
    quietly "set a password" execute set_user_password "{user=$(yson_string "$1");new_password_sha256=\"$(sha256 "$3")\"}"
  fi
}
