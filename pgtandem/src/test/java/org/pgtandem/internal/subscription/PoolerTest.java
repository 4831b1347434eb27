package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.sandbox.Pooler;
import org.pgtandem.testing.Pair;

class PoolerTest {
    @ParameterizedTest
    @ValueSource(strings = {"session", "transaction"})
    void pgBouncerIsNamedByEveryCommandAndItsSessionsAreLeftAsTheyWere(String mode) {
        try (Pair pair = new Pair();
                Pooler toSource = Pooler.start(pair.source.server(), mode);
                Pooler toTarget = Pooler.start(pair.target.server(), mode)) {
            String source = toSource.uri(pair.source.name());
            String target = toTarget.uri(pair.target.name());
            assertThat(Subscription.between(source, target)
                            .check(RunOptions.defaults())
                            .obstacles())
                    .hasSize(2)
                    .allSatisfy(obstacle -> assertThat(obstacle.toString()).contains("PgBouncer", "own port"));
            assertThat(ChangeStream.from(source)
                            .check(StreamOptions.builder().build())
                            .obstacles()
                            .toString())
                    .contains("PgBouncer");

            // An address can also come to lead to a pooler after the subscription was made.
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            pair.stop();
            Subscription pooledTarget = Subscription.between(pair.source.uri(), target);
            assertThatThrownBy(pooledTarget::status).hasMessageContainingAll("PgBouncer", "--target");
            assertThatThrownBy(() -> pooledTarget.start(RunOptions.defaults()).join())
                    .hasMessageContaining("PgBouncer");
            Subscription pooledSource = Subscription.between(source, pair.target.uri());
            assertThatThrownBy(() -> pooledSource.verify(VerifyOptions.defaults()))
                    .hasMessageContainingAll("PgBouncer", "--source");
            try (Replication unused = pooledSource.start(RunOptions.defaults())) {
                assertThat(pair.awaitBlocked().toString()).contains("PgBouncer", "--source");
            }

            assertThat(pair.source.sqlThrough(source, "SHOW search_path")).contains("public");
        }
    }
}
