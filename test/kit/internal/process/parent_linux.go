package process

import "syscall"

// dieWithParent keeps a test that is killed from leaving its servers behind.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
