package org.pgtandem.kafka;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.InvalidPidMappingException;
import org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.kafka.common.errors.InvalidTxnStateException;
import org.apache.kafka.common.errors.OutOfOrderSequenceException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.TransactionAbortableException;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** Classifies the exceptions of Kafka's clients, and turns them into errors with hints. */
final class KafkaFailures {
    /**
     * The exceptions that are retried. Fencing errors are included, because a transaction that timed out in an outage
     * looks the same as one that a successor has fenced.
     */
    private static final List<Class<?>> TRANSIENT = List.of(
            RetriableException.class,
            ProducerFencedException.class,
            InvalidProducerEpochException.class,
            InvalidPidMappingException.class,
            InvalidTxnStateException.class,
            OutOfOrderSequenceException.class,
            TransactionAbortableException.class);

    private KafkaFailures() {}

    /** Waits for a result of the admin client, and throws the same unchecked exceptions as Kafka's other clients. */
    static <T> T await(KafkaFuture<T> future) {
        try {
            return future.get();
        } catch (InterruptedException stopping) {
            throw new InterruptException(stopping);
        } catch (ExecutionException failure) {
            throw failure.getCause() instanceof KafkaException cause ? cause : new KafkaException(failure.getCause());
        }
    }

    static boolean isTransient(Throwable failure) {
        return TRANSIENT.stream().anyMatch(kind -> hasCause(failure, kind));
    }

    static boolean hasCause(Throwable failure, Class<?> kind) {
        return causes(failure).anyMatch(kind::isInstance);
    }

    static String reason(Throwable failure) {
        Throwable root = causes(failure).reduce(failure, (outer, inner) -> inner);
        return root.getClass().getSimpleName() + ": " + root.getMessage();
    }

    static PgtandemException describe(PgtandemException.Kind kind, String action, Throwable failure) {
        // Kafka's JAAS parser quotes the word at which it fails, and that word may be part of the password.
        boolean quotesSecret = causes(failure)
                .flatMap(cause -> Arrays.stream(cause.getStackTrace()))
                .anyMatch(frame -> frame.getClassName().endsWith(".JaasConfig"));
        return quotesSecret
                ? PgtandemException.refused(
                        "Kafka setting sasl.jaas.config is not valid",
                        null,
                        "Write it as in: LoginModule required username=\"NAME\" password=\"SECRET\";")
                : new PgtandemException(
                        kind, Problem.of("could not " + action, reason(failure), hint(failure)), failure);
    }

    private static String hint(Throwable failure) {
        if (hasCause(failure, AuthorizationException.class)) {
            return "Allow this user the topics, and the topics and transactional ids that begin with \"pgtandem-\".";
        }
        if (hasCause(failure, AuthenticationException.class) || hasCause(failure, ConfigException.class)) {
            return "Check the address and the Kafka settings.";
        }
        if (hasCause(failure, InvalidRecordException.class)) {
            return "A compacted topic takes no record without a key. Use one with cleanup.policy=delete.";
        }
        return isTransient(failure)
                ? "Check the address, that the brokers are up, and that security.protocol is theirs."
                : "Remove the cause, and run the same command. It resumes from the last commit.";
    }

    private static Stream<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause);
    }
}
