package org.pgtandem.cli.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.cli.SampleRun;
import org.pgtandem.cli.Samples;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Status;

class SamplerTest {
    private Duration now = Duration.ZERO;
    private final Sampler sampler = new Sampler(() -> now.toNanos());
    private Supplier<Status> statuses = SamplerTest::streaming;
    private int reads;

    @BeforeEach
    void watch() {
        sampler.watch(new SampleRun(() -> {
            reads++;
            return statuses.get();
        }));
    }

    @Test
    void requestsQueryNoDatabase() {
        Routes routes = new Routes(sampler, new Metrics("a", sampler), new View("Stream", "a", sampler, new History()));
        sampler.sample();
        for (String path : List.of("/metrics", "/status", "/ready", "/health", "/view")) {
            assertThat(routes.respond(URI.create(path)).code()).isEqualTo(200);
        }
        assertThat(reads).isOne();
    }

    @Test
    void aStatusExpiresWhileTheNextReadingHangs() {
        sampler.sample();
        now = Duration.ofSeconds(12);
        assertThat(sampler.reading().whyNotReady()).isEmpty();
        now = Duration.ofSeconds(13);
        assertThat(sampler.reading().status()).isEmpty();
        assertThat(sampler.reading().whyNotReady().orElseThrow()).contains("does not answer");
        assertThat(sampler.reading().age()).contains(now);
        sampler.sample();
        assertThat(sampler.reading().status()).isPresent();
    }

    @Test
    void aMissingSubscriptionIsAFailureOnlyOnceItHasBeenSeen() {
        statuses = SamplerTest::absent;
        sampler.sample();
        assertThat(sampler.reading().failure()).isEmpty();
        statuses = SamplerTest::streaming;
        sampler.sample();
        statuses = SamplerTest::absent;
        sampler.sample();
        assertThat(sampler.reading().whyNotReady()).contains("no such subscription");
    }

    @Test
    void costlyReadingsAreRarer() {
        statuses = () -> {
            now = now.plusSeconds(1);
            return streaming();
        };
        assertThat(Duration.ofNanos(sampler.sample())).hasSeconds(2);
        assertThat(Duration.ofNanos(sampler.sample())).hasSeconds(9);
    }

    private static Status streaming() {
        return Samples.status(Status.State.STREAMING);
    }

    private static Status absent() {
        throw PgtandemException.refused("no such subscription", null, null);
    }
}
