// Command ticker is a Go program with timers that no flag shortens, for the tests of the stepped
// clock. It logs what it sees of the time, and misbehaves after two minutes as $MISCHIEF says.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

type kubeconfig struct {
	Clusters []struct {
		Cluster struct {
			Server    string
			Authority []byte `json:"certificate-authority-data"`
		}
	}
	Users []struct{ User struct{ Token string } }
}

type api struct {
	client *http.Client
	server string
	token  string
}

// kept holds a connection, which the garbage collector would otherwise close.
var kept net.Conn

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func connect() api {
	var config kubeconfig
	must(0, json.Unmarshal(must(os.ReadFile(os.Getenv("KUBECONFIG"))), &config))
	cluster, roots := config.Clusters[0].Cluster, x509.NewCertPool()
	roots.AppendCertsFromPEM(cluster.Authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	// This timeout would fire if the clock moved on while a request was in flight.
	client := &http.Client{Transport: transport, Timeout: 500 * time.Millisecond}
	return api{client, cluster.Server, config.Users[0].User.Token}
}

// now asks the API server for the time, by making a ConfigMap.
func (a api) now() (time.Time, error) {
	body := strings.NewReader(`{"metadata": {"generateName": "tick-"}}`)
	request := must(http.NewRequest("POST", a.server+"/api/v1/namespaces/default/configmaps?dryRun=All", body))
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	var made struct {
		Metadata struct{ CreationTimestamp time.Time }
	}
	err = json.Unmarshal(must(io.ReadAll(response.Body)), &made)
	return made.Metadata.CreationTimestamp, err
}

func misbehave(how string, cluster api) {
	switch how {
	case "hot-loop":
		for {
			must(cluster.now())
			for n := 0; n < 5e7; n++ {
			}
		}
	case "short-sleeps":
		for range 1200 {
			time.Sleep(100 * time.Millisecond)
		}
		fmt.Println("the short sleeps are over")
	case "real-sleep":
		must(syscall.Select(0, nil, nil, nil, &syscall.Timeval{Sec: 60}))
	case "stranger":
		kept = must(net.Dial(os.Getenv("NETWORK"), os.Getenv("STRANGER")))
	case "hang":
		time.Sleep(1000 * time.Hour)
	case "spin":
		for {
		}
	case "stop":
		must(0, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
	case "ignore-sigterm":
		signal.Ignore(syscall.SIGTERM)
	case "ignore-sigurg":
		signal.Ignore(syscall.SIGURG)
	case "brief-child":
		began := time.Now()
		child := exec.Command("sleep", "0.5")
		output := must(child.StdoutPipe())
		must(0, child.Start())
		must(io.ReadAll(output))
		must(0, child.Wait())
		fmt.Println("the child took", time.Since(began).Round(time.Second))
	case "lasting-child":
		must(0, exec.Command("sleep", "1000").Start())
	}
}

func main() {
	fmt.Println("arguments:", os.Args[1:])
	cluster := connect()
	// Real programs have such a ticker for their gauges.
	go func() {
		for range time.Tick(300 * time.Millisecond) {
		}
	}()
	time.AfterFunc(20*time.Minute+500*time.Millisecond, func() { fmt.Println("the fixed timer has fired") })
	for loop := 0; ; loop++ {
		if loop == 12 {
			misbehave(os.Getenv("MISCHIEF"), cluster)
		}
		if theirs, err := cluster.now(); err != nil {
			fmt.Println("trouble:", err)
		} else if lag := time.Since(theirs); lag < 0 || lag > 1100*time.Millisecond {
			fmt.Println("trouble: the API server is behind by", lag)
		}
		fmt.Printf("loop %d.\n", loop)
		time.Sleep(10 * time.Second)
	}
}
