// Go's x/time/rate, as bench/waiting.cpp times the throttle.
package main

import (
	"context"
	"fmt"
	"sort"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func measure(name string, perSecond int, burst int) {
	limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
	limiter.WaitN(context.Background(), burst)
	start, cpu := time.Now(), cpuSeconds()
	var late []float64
	for time.Since(start) < 2*time.Second {
		limiter.Wait(context.Background())
		late = append(late, 1e6*(time.Since(start).Seconds()-float64(len(late)+1)/float64(perSecond)))
	}
	seconds := time.Since(start).Seconds()
	fmt.Printf("%s %d share\t%f\n", name, perSecond, 100*float64(len(late))/seconds/float64(perSecond))
	fmt.Printf("%s %d cpu\t%f\n", name, perSecond, 100*(cpuSeconds()-cpu)/seconds)
	sort.Float64s(late)
	fmt.Printf("%s %d late\t%f\n", name, perSecond, late[len(late)/2])
}

func main() {
	const calls = 10000000
	roomy := rate.NewLimiter(1e6, 1e9)
	start := time.Now()
	for i := 0; i < calls; i++ {
		roomy.Wait(context.Background())
	}
	fmt.Printf("no wait\t%f\n", float64(time.Since(start).Nanoseconds())/calls)
	for _, perSecond := range []int{100, 10000, 1000000} {
		measure("go", perSecond, 1)
		measure("slack", perSecond, 1+perSecond/1000)
	}
}
