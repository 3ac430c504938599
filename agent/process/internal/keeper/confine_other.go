//go:build !linux || !(amd64 || arm64)

package keeper

import "syscall"

func (c *command) confined(int, func() error) error {
	c.reply.Unconfinable = true
	return syscall.ENOSYS
}

func (c *command) answerNotice(int) {}
