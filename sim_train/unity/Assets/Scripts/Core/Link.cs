using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Text;

namespace Turtleseek
{
    /// <summary>Answers the trainer's requests, one reply to each. docs/unity.md gives the protocol.</summary>
    public sealed class Link : IDisposable
    {
        public const int EditorPort = 27615;
        const int ProtocolVersion = 1, HeaderBytes = 8, MaxBytes = 64 << 20;
        const int Done = 0, Hello = 1, Load = 2, Free = 3, Draw = 4, Usage = 5, Failed = 6;

        readonly Socket socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        readonly IPainter painter;
        readonly HashSet<long> slots = new HashSet<long>();
        readonly Samples samples = new Samples();
        byte[] request = new byte[HeaderBytes], reply = new byte[HeaderBytes];

        Link(IPainter painter) { this.painter = painter; }

        /// <summary>The port that the trainer gave when it started this program, if it did.</summary>
        public static int? GivenPort()
        {
            string[] words = Environment.GetCommandLineArgs();
            int at = Array.IndexOf(words, "-turtleseekPort");
            return at < 0 ? (int?)null : int.Parse(words[at + 1]);
        }

        /// <summary>Null if no trainer listens.</summary>
        public static Link Connect(int port, IPainter painter)
        {
            var link = new Link(painter);
            try
            {
                link.socket.NoDelay = true;
                link.socket.Connect(IPAddress.Loopback, port);
                return link;
            }
            catch (SocketException)
            {
                link.Dispose();
                return null;
            }
        }

        /// <summary>Answers one request, if it comes in time. False once the trainer has gone.</summary>
        public bool Serve(int waitMicroseconds)
        {
            try
            {
                if (!socket.Poll(waitMicroseconds, SelectMode.SelectRead)) return true;
                if (!Receive(HeaderBytes)) return false;
                int kind = BitConverter.ToInt32(request, 0), bytes = BitConverter.ToInt32(request, 4);
                if (bytes < 0 || bytes > MaxBytes || !Receive(bytes)) return false;
                try
                {
                    bytes = Answer(kind, new BinaryReader(new MemoryStream(request, 0, bytes)));
                    kind = Done;
                }
                catch (Exception error)  // Unity would log it and carry on, and leave the trainer waiting
                {
                    bytes = Say(Encoding.UTF8.GetBytes(error.ToString()));
                    kind = Failed;
                }
                Buffer.BlockCopy(new[] { kind, bytes }, 0, reply, 0, HeaderBytes);
                for (int sent = 0; sent < HeaderBytes + bytes;)
                    sent += socket.Send(reply, sent, HeaderBytes + bytes - sent, SocketFlags.None);
                return true;
            }
            catch (SocketException)
            {
                return false;
            }
        }

        public void Dispose()
        {
            socket.Close();
            foreach (long slot in slots) painter.Free(slot);
            slots.Clear();
        }

        /// <summary>Writes the reply after its header, and returns its length.</summary>
        int Answer(int kind, BinaryReader from)
        {
            switch (kind)
            {
                case Hello:
                    string about = $"{ProtocolVersion}\n{painter.Name}\n{painter.Version}\n{painter.Device}";
                    return Say(Encoding.UTF8.GetBytes(about));
                case Load:
                    long slot = from.ReadInt64();
                    Forget(slot);
                    painter.Load(slot, new Office(from));
                    slots.Add(slot);
                    return 0;
                case Free:
                    while (from.BaseStream.Position < from.BaseStream.Length) Forget(from.ReadInt64());
                    return 0;
                case Draw:
                    return DrawFrames(from);
                case Usage:
                    long cpuTicks = Process.GetCurrentProcess().TotalProcessorTime.Ticks;
                    return Say(new[] { GC.GetTotalMemory(true) + painter.NativeBytes, cpuTicks });
                default:
                    throw new InvalidDataException($"no request has the kind {kind}");
            }
        }

        int DrawFrames(BinaryReader from)
        {
            int width = from.ReadUInt16(), height = from.ReadUInt16(), side = from.ReadUInt16();
            int movers = from.ReadUInt16();
            var views = new View[from.ReadUInt16()];
            long bytes = (long)views.Length * width * height * Samples.BytesPerPixel;
            if (bytes > MaxBytes || side > 2) throw new InvalidDataException("the frames asked for are too large");
            for (int at = 0; at < views.Length; at++) views[at] = new View(from, movers, (float)width / height);
            MakeRoom((int)bytes);
            if (side == 0) return (int)bytes;  // the transport alone is being timed
            samples.Resize(width, height, side, views.Length);
            painter.Draw(views, samples);
            samples.Shrink(reply, HeaderBytes);
            return (int)bytes;
        }

        void Forget(long slot)
        {
            if (slots.Remove(slot)) painter.Free(slot);
        }

        bool Receive(int bytes)
        {
            if (request.Length < bytes) request = new byte[bytes];
            for (int at = 0, got; at < bytes; at += got)
                if ((got = socket.Receive(request, at, bytes - at, SocketFlags.None)) == 0) return false;
            return true;
        }

        void MakeRoom(int bytes)
        {
            if (reply.Length < HeaderBytes + bytes) reply = new byte[HeaderBytes + bytes];
        }

        int Say(Array numbers)
        {
            int bytes = Buffer.ByteLength(numbers);
            MakeRoom(bytes);
            Buffer.BlockCopy(numbers, 0, reply, HeaderBytes, bytes);
            return bytes;
        }
    }
}
