//go:build !linux

package channel

import "golang.org/x/sys/unix"

// searchOnly has to read a folder, since only Linux has O_PATH.
const searchOnly = unix.O_RDONLY
