// Four goroutines send to one channel, and make garbage meanwhile.
package main

import (
	"fmt"
	"runtime"
)

func main() {
	parts := make(chan []byte, 100)
	for worker := 0; worker < 4; worker++ {
		go func() {
			for step := 0; step < 1000; step++ {
				parts <- make([]byte, 100)
			}
			runtime.GC()
		}()
	}
	total := 0
	for total < 400000 {
		total += len(<-parts)
	}
	runtime.GC()
	fmt.Println(total)
}
