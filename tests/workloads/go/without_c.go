//go:build !cgo

package main

import "sync"

func holdInC(*sync.Mutex) {
	panic("this build has no C")
}
