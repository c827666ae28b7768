// Four threads add to one shared counter, and make garbage meanwhile.
import java.util.concurrent.atomic.AtomicInteger;

public class Workers {
  public static void main(String[] arguments) throws InterruptedException {
    AtomicInteger total = new AtomicInteger();
    Thread[] workers = new Thread[4];
    for (int index = 0; index < workers.length; ++index) {
      workers[index] = new Thread(() -> {
        for (int step = 0; step < 100000; ++step) {
          total.addAndGet(Integer.toString(step).isEmpty() ? 0 : 1);
        }
      });
      workers[index].start();
    }
    for (Thread worker : workers) worker.join();
    System.gc();
    System.out.println(total);
  }
}
