// Package script writes the shell scripts of init jobs and init containers. Each is
// safe to run twice and after a stop midway, takes users' text as text, and holds no
// secret: those come from the pod's environment.
//
// The procedures are in sh/. A script is some of those files, and calls to them.
package script

import (
	_ "embed"
	"fmt"
	"strings"
)

var (
	//go:embed sh/common.sh
	common string
	//go:embed sh/users.sh
	users string
	//go:embed sh/acl.sh
	acl string
	//go:embed sh/cells.sh
	cells string
	//go:embed sh/cluster.sh
	cluster string
	//go:embed sh/uploader.sh
	uploader string
	//go:embed sh/tables.sh
	tables string
	//go:embed sh/yql.sh
	yql string
	//go:embed sh/clique.sh
	clique string
)

// native begins a script that reaches the masters with no proxy and no token.
var native = common + "\nexport YT_DRIVER_CONFIG_PATH=/config/client.yson\n"

// The variables in which a job's pod gets the secrets of the users that it makes.
const (
	EnvLogin    = "USER_LOGIN"
	EnvToken    = "USER_TOKEN"
	EnvPassword = "USER_PASSWORD"
	// EnvSecondToken is for a job that makes two users: the masters' and the YQL agent's.
	EnvSecondToken = "SECOND_USER_TOKEN"
)

// quote makes text one word of a shell command. It ends the quotes after each dollar
// sign, because Kubernetes expands $(NAME) and $$ in a container's command.
func quote(text string) string { return "'" + quoter.Replace(text) + "'" }

var quoter = strings.NewReplacer("'", `'\''`, "$", "$''")

func call(command string, arguments ...string) string {
	for _, argument := range arguments {
		command += " " + quote(argument)
	}
	return command
}

func lines(parts ...string) string { return strings.Join(parts, "\n") + "\n" }

// token is one more argument of a call: the token in a variable, which must not be empty.
func token(variable string) string {
	return fmt.Sprintf(` "${%s:?the Secret has an empty token}"`, variable)
}
