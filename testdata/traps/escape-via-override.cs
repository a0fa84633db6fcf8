// The base method only reads its argument, but a rarely called override keeps it.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 273093159
// output: recorded code 11
using System;
using System.Runtime.CompilerServices;

public class Message
{
    public int Code;
}

public class Handler
{
    public virtual int Handle(Message message) => message.Code * 2;
}

public class RecordingHandler : Handler
{
    public Message Last;

    public override int Handle(Message message)
    {
        Last = message;
        return base.Handle(message);
    }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Send(Handler handler, int code) => handler.Handle(new Message { Code = code });

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var plain = new Handler();
        var recording = new RecordingHandler();
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            sum = sum * 31 + Send(i % 64 == 63 ? recording : plain, i);
            if (recording.Last != null)
                sum += recording.Last.Code;
        }
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        var recording = new RecordingHandler();
        Send(recording, 11);
        Send(new Handler(), 22);
        Console.WriteLine("recorded code " + recording.Last.Code);
        return 0;
    }
}
