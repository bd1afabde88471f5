import com.google.common.util.concurrent.RateLimiter;
import java.time.Duration;

/** Guava, as bench/waiting.cpp times the throttle. A warm-up of 1 µs is how it stores no burst. */
public class Wait {
  public static void main(String[] arguments) {
    for (int perSecond : new int[] {100, 10_000, 1_000_000}) {
      RateLimiter limiter = RateLimiter.create(perSecond, Duration.ofNanos(1000));
      limiter.acquire();
      long start = System.nanoTime();
      long calls = 0;
      for (; System.nanoTime() - start < 2_000_000_000L; calls++) {
        limiter.acquire();
      }
      double share = 100 * calls / ((System.nanoTime() - start) / 1e9) / perSecond;
      System.out.println("guava " + perSecond + " share\t" + share);
    }
  }
}
