package org.pgtandem.cli.terminal;

import org.slf4j.ILoggerFactory;
import org.slf4j.IMarkerFactory;
import org.slf4j.Logger;
import org.slf4j.event.Level;
import org.slf4j.helpers.BasicMarkerFactory;
import org.slf4j.helpers.NOPLogger;
import org.slf4j.helpers.NOPMDCAdapter;
import org.slf4j.spi.MDCAdapter;
import org.slf4j.spi.SLF4JServiceProvider;

/** Binds SLF4J to {@link Log}. */
public final class LogProvider implements SLF4JServiceProvider {
    @Override
    public ILoggerFactory getLoggerFactory() {
        return name -> name.startsWith("org.apache.kafka.") ? kafkaLogger(name) : new Log(name, Log::shows);
    }

    /**
     * Returns the logger for a Kafka class. Kafka's log appears only with {@code -v}, because its clients warn at every
     * connection attempt and pgtandem reports failures itself. Output that could contain a secret never appears: the
     * lists of settings, the log of the login modules, and the debug log, which prints requests.
     */
    private static Logger kafkaLogger(String name) {
        boolean aboutConnections =
                name.startsWith("org.apache.kafka.clients.") || name.startsWith("org.apache.kafka.common.network.");
        return aboutConnections && !name.contains("Config")
                ? new Log(name, level -> Log.isVerbose() && level.toInt() >= Level.INFO.toInt())
                : NOPLogger.NOP_LOGGER;
    }

    @Override
    public IMarkerFactory getMarkerFactory() {
        return new BasicMarkerFactory();
    }

    @Override
    public MDCAdapter getMDCAdapter() {
        return new NOPMDCAdapter();
    }

    @Override
    public String getRequestedApiVersion() {
        return "2.0";
    }

    @Override
    public void initialize() {}
}
