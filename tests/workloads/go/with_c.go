//go:build cgo

package main

/*
#include <unistd.h>

__attribute__((noinline)) void nap_in_c(void) { while (sleep(3600)) {} }
*/
import "C"
import "sync"

//go:noinline
func holdInC(lock *sync.Mutex) {
	lock.Lock()
	defer lock.Unlock()
	C.nap_in_c()
}
